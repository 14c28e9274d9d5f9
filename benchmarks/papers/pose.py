"""Remake the experiments of Huang et al., "Manifold Estimation in View-based Feature Space".

Twenty people are rendered every 2 degrees for training, and five more are kept unseen.

example: python -m benchmarks.papers.pose --out figures
"""

import argparse
from functools import cached_property
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import facefold as ff
from facefold.geometry.alignment import fit_similarity
from facefold.io.manifest import read_manifest
from facefold.io.sheets import contact_sheet

from .. import data
from ..tables import table

KNOWN, UNSEEN, COMPONENTS = 20, 5, 9
YAWS = list(range(-90, 91, 2))
INPUTS = (-70, 0, 80)
METHODS = {
    "mean": "Mean face",
    "nearest": "Nearest person",
    "affine": "Equation 3",
    "pursuit": "Matching pursuit",
    "auto": "Default",
}


class Experiments:
    def __init__(self, model: ff.ShapeModel, out: Path) -> None:
        self.model, self.out = model, out

    @cached_property
    def poses(self) -> ff.PoseModel:
        samples = ff.datasets.render_pose_set(self.model, KNOWN, 0, YAWS)
        return ff.PoseModel.train(samples, COMPONENTS, progress=True)

    @cached_property
    def unseen(self) -> list[dict]:
        """Each unseen person's samples, by yaw."""
        samples = ff.datasets.render_pose_set(self.model, UNSEEN, 1, YAWS)
        return [{yaw: next(samples) for yaw in YAWS} for _ in range(UNSEEN)]

    def manifolds(self) -> None:
        """Figure 1: each training person is a smooth curve, apart from the others."""
        rows = []
        for part in ("shape", "texture"):
            curves = self.poses.curves(part)
            step = np.linalg.norm(np.diff(curves, axis=1), axis=-1).mean()
            apart = np.linalg.norm(curves[:, None] - curves, axis=-1)[~np.eye(KNOWN, dtype=bool)]
            rows.append([part, step, apart.reshape(KNOWN, KNOWN - 1, -1).min(axis=1).mean()])
        ff.plot.save(ff.plot.manifolds(self.poses), self.out / "pose-manifolds.png")
        table(["Standard deviations", "Between views", "To the nearest person"], rows)

    def estimation(self) -> None:
        """Figure 4: an unseen person's curve from one view at -70 degrees. Errors in standard deviations."""
        figure, rows = wide_figure(), []
        for part, axes in zip(("shape", "texture"), figure.subplots(2, 3, sharex=True), strict=True):
            found = [self.curves_of(person, part) for person in self.unseen]
            for ax, component in zip(axes, (0, 1, COMPONENTS - 1), strict=True):
                ax.plot(YAWS, self.poses.curves(part)[..., component].T, color="0.9", linewidth=0.8)
                for name, curve in found[0].items():
                    ax.plot(YAWS, curve[:, component], label=name, color="black" if name == "Truth" else None)
                ax.set(title=f"{part.capitalize()}, component {component + 1}", xticks=range(-90, 91, 45))
            names = list(found[0])[1:]
            rows.append([part, *(rms([each[name] - each["Truth"] for each in found]) for name in names)])
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        figure.supxlabel("Yaw, degrees")
        figure.supylabel("Standard deviations")
        ff.plot.save(figure, self.out / "pose-estimation.png")
        table(["", *names], rows)

    def curves_of(self, person: dict, part: str) -> dict:
        truth = np.array([self.poses.project(*photograph(person[yaw]), part) for yaw in YAWS])
        given = photograph(person[INPUTS[0]])
        affine, pursuit = (self.poses.estimate_curve(*given, name, part) for name in ("affine", "pursuit"))
        estimates = {METHODS["affine"]: affine.curve, METHODS["pursuit"]: pursuit.curve}
        return {"Truth": truth, "First guess": affine.first_guess, **estimates}

    def synthesis(self) -> None:
        """Figure 5: one unseen person at every pose, from each of three."""
        person, shown = self.unseen[0], [-90, -70, -46, -20, 0, 20, 46, 80, 90]
        rows = {"Truth": [person[yaw] for yaw in shown]}
        for method in ("pursuit", "auto"):
            for yaw in INPUTS:
                views = self.poses.synthesize(*photograph(person[yaw]), shown, method)
                rows[f"{METHODS[method]}, from {yaw} degrees"] = views
        sheet(self.out / "pose-synthesis.png", rows, shown)

    def photographs(self) -> None:
        """Figure 6: an unseen person's frontal photograph, turned by a model of London's training people."""
        london = data.folder() / "london"
        poses, test = ff.PoseModel.train(london / "train.csv", COMPONENTS), read_manifest(london / "test.csv")
        own = {row.yaw: row for row in test if row.subject == test[0].subject}
        shown = sorted(own)
        read = [(ff.read_image(own[yaw].image), ff.read_landmarks(own[yaw].landmarks)) for yaw in shown]
        rows = {"Truth": [own[0]._replace(image=image, landmarks=points) for image, points in read]}
        for method in ("pursuit", "auto"):
            rows[f"{METHODS[method]}, from the front"] = poses.synthesize(*photograph(own[0]), shown, method)
        sheet(self.out / "pose-photographs.png", rows, shown)

    def errors(self) -> None:
        """Error against pose: landmarks in % of the face's height, and pixels in grey levels of 255."""
        figure, means = wide_figure(), {name: [] for name in METHODS.values()}
        for source, axes in zip(INPUTS, figure.subplots(2, 3, sharex=True, sharey="row").T, strict=True):
            for method, name in METHODS.items():
                errors = np.mean([self.errors_of(person, source, method) for person in self.unseen], axis=0)
                means[name].append(errors.mean(axis=0))
                for ax, values in zip(axes, errors.T, strict=True):
                    ax.plot(YAWS, values, label=name)
            axes[0].set(title=f"Input at {source} degrees", xticks=range(-90, 91, 45))
        figure.axes[0].set(ylabel="Landmark error, % of height", ylim=0)
        figure.axes[3].set(ylabel="Pixel error, grey levels", ylim=0)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
        figure.supxlabel("Yaw, degrees")
        ff.plot.save(figure, self.out / "pose-errors.png")
        header = [f"{part} from {yaw}" for part in ("Landmarks", "Pixels") for yaw in INPUTS]
        table(["Method", *header], [[name, *np.transpose(found).ravel()] for name, found in means.items()])

    def errors_of(self, person: dict, source: int, method: str) -> list[tuple[float, float]]:
        views, found = self.poses.synthesize(*photograph(person[source]), YAWS, method), []
        for view, appearance in zip(views, self.poses.appearances, strict=True):
            truth, frame = person[view.yaw], appearance.frame
            offsets = fit_similarity(view.landmarks, truth.landmarks)(view.landmarks) - truth.landmarks
            inside = frame.sample(view.mask.astype(np.float32), view.landmarks)[:, 0] > 0.999
            made, real = (frame.sample(each.image, each.landmarks)[inside] for each in (view, truth))
            distance = np.sqrt(2) * rms(offsets) / np.ptp(truth.landmarks[:, 1])
            found.append((100 * distance, 255 * rms(made - real)))
        return found

    def yaw(self) -> None:
        """The error of estimated yaw, in degrees, over every view of the unseen people."""
        samples, rows = [person[yaw] for yaw in YAWS for person in self.unseen], []
        for name, has_image in (("Landmarks", False), ("Landmarks and image", True)):
            found = [self.poses.estimate_yaw(s.landmarks, s.image if has_image else None) for s in samples]
            errors = np.abs(np.subtract(found, [sample.yaw for sample in samples]))
            at_inputs = errors[np.isin([sample.yaw for sample in samples], INPUTS)]
            rows.append([name, errors.mean(), np.percentile(errors, 95), errors.max(), at_inputs.max()])
        table(["From", "Mean", "95th percentile", "Largest", "Largest at the three inputs"], rows)


def wide_figure() -> Figure:
    return Figure((11.5, 6), dpi=110, layout="constrained")


def photograph(sample) -> tuple:
    return sample.image, sample.landmarks, sample.yaw


def rms(values) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def sheet(path: Path, rows: dict, yaws: list) -> None:
    """Rows of views or samples, each cut to a box of one size about its face."""
    reach = 0.7 * max(np.ptp(each.landmarks, axis=0).max() for each in rows["Truth"])
    size = round(2 * reach), round(1.8 * reach)

    def cut(each):
        middle = (each.landmarks.min(axis=0) + each.landmarks.max(axis=0)) / 2
        left, top = np.maximum(middle - (0.9 * reach, 1.1 * reach), 0).astype(int)
        return each.image[top : top + size[0], left : left + size[1]]

    pictures = [list(map(cut, row)) for row in rows.values()]
    labels = [[f"{yaw:g}" for yaw in yaws]] * len(rows)
    ff.write_image(path, contact_sheet(pictures, labels, row_titles=list(rows), largest=240))


def main() -> None:
    names = ["manifolds", "estimation", "synthesis", "errors", "yaw", "photographs"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="by default, all")
    parser.add_argument(
        "--model", choices=["synthetic", "ict"], default="synthetic", help="the heads to render"
    )
    parser.add_argument("--out", type=Path, default=Path("figures"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    model = data.ict() if arguments.model == "ict" else ff.datasets.synthetic_head()
    experiments = Experiments(model, arguments.out)
    for name in arguments.only:
        print(f"\n{getattr(experiments, name).__doc__}")
        getattr(experiments, name)()


if __name__ == "__main__":
    main()

"""The pose model."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Self, TypeAlias, get_args

from numpy.typing import ArrayLike

from facefold._core.checks import Floats, as_choice, frozen
from facefold.appearance import AppearanceModel
from facefold.appearance.sources import Source
from facefold.batch import map_with_model
from facefold.io.archive import Record
from facefold.io.images import load_image
from facefold.io.model_base import Model
from facefold.rendering.view import View
from facefold.synthesis.arguments import as_background
from facefold.synthesis.lifting.turning import checked_others
from facefold.synthesis.lifting.views import Region

from .atlas import Atlas
from .backdrop import color_around
from .inputs import as_targets, face_landmarks, observe_all
from .painting import Painter
from .published import METHODS, PARTS, CurveEstimate, PublishedMethod, coefficients_of, manifold_of
from .samples import Samples
from .setting import Setting
from .shading import ShadingCorrection
from .training import train_atlas
from .transfer import ResidualTransfer
from .view_model import spell_counts
from .yaw import YawEstimator

Images: TypeAlias = Source | Sequence[Source]
Landmarks: TypeAlias = Source | Sequence[Source | None] | None
Yaws: TypeAlias = float | Sequence[float | None] | None

_METHODS = ("auto", *METHODS)
_SMOOTHNESS = 1.0


class PoseModel(Model):
    """How faces change as they turn, learnt from people photographed at several yaws.

    Make one with `train`.

    Attributes
    ----------
    yaws : (views,) array
        The trained views, in increasing order.
    subjects : tuple of str
        The training people, in order of name.
    appearances : tuple of AppearanceModel
        One for each view. Their textures are square roots of pixels, under light that makes each channel
        average 1.

    Examples
    --------
    >>> from facefold.datasets import render_pose_set, synthetic_head
    >>> *known, photo = render_pose_set(synthetic_head(), 7, rng=0, yaws=[-40, 0], size=96)
    >>> poses = PoseModel.train(known[:-1])
    >>> poses.synthesize(photo.image, photo.landmarks, to=[-25])
    [<View: 96 x 96 uint8, 68 landmarks, yaw -25>]
    """

    kind = "pose"

    yaws: Floats
    subjects: tuple[str, ...]
    appearances: tuple[AppearanceModel, ...]
    _atlas: Atlas
    _transfer: ResidualTransfer
    _painter: Painter
    _estimator: YawEstimator
    _shading: ShadingCorrection

    def __init__(self, atlas: Atlas, subjects: Sequence[str], details: Sequence[Record] = ()) -> None:
        self._set(
            yaws=frozen(atlas.yaws),
            subjects=tuple(subjects),
            appearances=tuple(view.appearance for view in atlas.views),
            _atlas=atlas,
            _transfer=ResidualTransfer(atlas, details),
            _painter=Painter(atlas),
            _estimator=YawEstimator(atlas),
            _shading=ShadingCorrection(atlas),
        )

    @classmethod
    def train(
        cls,
        samples: Samples,
        n_components: float | None = None,
        *,
        size: int | None = None,
        check: bool = True,
        progress: bool = False,
    ) -> Self:
        """Learn from photographs of people at several yaws.

        Parameters
        ----------
        samples : path or iterable
            A manifest, or samples in any order, which are read once. Each is a (subject, yaw, image,
            landmarks) tuple, or a mapping or object with those fields; images and landmarks are arrays or
            paths. Each yaw needs three people and may have its own landmark scheme. People may lack views.
        n_components : int, float or None
            For shape and for texture in each view: a count, or a share of the variance. By default it is
            chosen by cross-validation.
        size : int, optional
            The longer side of each view's mean face in pixels, up to 512; by default as in the photographs,
            up to 128. It does not limit the resolution of new views, and memory grows with its square.
            A view with its own landmark scheme needs at least 24.
        check : bool
            Refuse landmarks and yaws that look like a mistake, as `AppearanceModel.train` does.
        progress : bool
        """
        return cls(*train_atlas(samples, n_components, size, check, progress))

    def synthesize(
        self,
        image: Images,
        landmarks: Landmarks = None,
        yaw: Yaws = None,
        to: ArrayLike = (-45, 45),
        method: str = "auto",
        *,
        region: Region = "face",
        face: int | None = None,
        others: Iterable[Source] | None = None,
        background: ArrayLike | None = None,
        smoothness: float = _SMOOTHNESS,
        norm: str = "squared",
        check: bool = True,
    ) -> list[View]:
        """Show the person in a photograph at other yaws.

        Parameters
        ----------
        image : (height, width[, channels]) array or path
            A list gives several photographs of one person; ``landmarks`` and ``yaw`` are then lists too.
        landmarks : (k, 2) array or path, optional
            In the scheme of a view beside ``yaw``. By default the ``detect`` extra finds them.
        yaw : float, optional
            The photograph's own, in degrees. By default it is estimated from the landmarks.
        to : (views,) array
            Any yaws from the first trained view to the last, except well between two that are 135 degrees
            or more apart.
        method : {"auto", "affine", "pursuit", "nearest", "mean"}
            "auto" keeps the person. "affine" and "pursuit" are Huang et al.'s weighted sums of the training
            people, and the last two are baselines: the nearest training person and the mean face.
        region : {"face", "head", "picture"}
            The face alone, or set in the (first) photograph's head or whole picture, as `turn` turns them.
        face : int, optional
            Which of several faces to detect, counting from 0 at the left.
        others : iterable of arrays or paths, optional
            The landmarks of people in the (first) photograph who are kept still, as for `turn`.
        background : number or (3,) array, optional
            The colour round the face, in the image's range. By default it is taken from the photograph.
        smoothness, norm
            For "affine" and "pursuit"; see `estimate_curve`.
        check : bool
            Refuse landmarks that do not lie on a face in the image, as when they are another copy's.

        Returns
        -------
        list of View
            One for each yaw, with the (first) photograph's size, type and light, and the landmark scheme of
            the nearest trained view.
        """
        published = PublishedMethod(self._atlas, as_choice("method", method, _METHODS), smoothness, norm)
        targets, _ = as_targets(self._atlas, to), as_choice("region", region, get_args(Region))
        seen = observe_all(self._estimator, image, landmarks, yaw, face, check)
        first, channels = seen[0], len(seen[0].light)
        if background is None:
            color = color_around(first.image, first.nodes, first.yaw)[:channels]
        else:
            color = as_background(background, first.image, channels)
        around: Floats | Setting = color
        if region != "face":
            has_scene = region == "picture" and background is None
            around = Setting(self._atlas, first, checked_others(others), region, None if has_scene else color)
        predict = partial(self._transfer, seen) if method == "auto" else published.predictor(seen)
        return [self._painter(predict, target, first, around) for target in targets]

    def synthesize_many(
        self,
        photographs: Iterable[Any],
        executor: Executor | None = None,
        *,
        progress: bool = False,
        **options: Any,
    ) -> list[list[View] | Exception]:
        """`synthesize` for many photographs, in order. One that fails gives its exception.

        Parameters
        ----------
        photographs : iterable
            Each is an image, an (image, landmarks) or (image, landmarks, yaw) tuple, or a mapping or object
            with those fields, such as a training sample.
        executor : concurrent.futures.Executor, optional
            Threads, processes or a Dask cluster. The model goes to each worker once.
        progress : bool
        **options
            ``to``, ``method`` and the rest, as for `synthesize`.
        """
        as_targets(self._atlas, options.get("to", ()))
        as_choice("method", options.get("method", "auto"), _METHODS)
        return map_with_model(partial(_synthesize_one, **options), self, photographs, executor, progress)

    def estimate_yaw(self, landmarks: Source, image: Source | None = None) -> float:
        """The yaw, in degrees and within the trained range, of pixels (k, 2) in any view's scheme.

        Where the trained views are at most 15 degrees apart, the shading in ``image`` refines it. Give the
        image only if it is in the training photographs' light.
        """
        points = face_landmarks(self._estimator, "landmarks", landmarks)
        rough = self._estimator(points)
        return rough if image is None else self._shading(load_image("image", image), points, rough)

    def curves(self, part: str = "shape") -> Floats:
        """The training people's "shape" or "texture" in the reference space, (people, views, components).

        Where a person lacks a view, their curve is interpolated.
        """
        return manifold_of(self._atlas, as_choice("part", part, PARTS)).curves

    def project(
        self, image: Source, landmarks: Source | None = None, yaw: float | None = None, part: str = "shape"
    ) -> Floats:
        """One photograph's point (components,) in the space of `curves`. See `synthesize` for the inputs."""
        as_choice("part", part, PARTS)
        seen, *_ = observe_all(self._estimator, image, landmarks, yaw)
        return manifold_of(self._atlas, part).project(seen.view, coefficients_of(self._atlas, seen, part))

    def estimate_curve(
        self,
        image: Images,
        landmarks: Landmarks = None,
        yaw: Yaws = None,
        method: str = "affine",
        part: str = "shape",
        *,
        smoothness: float = _SMOOTHNESS,
        norm: str = "squared",
    ) -> CurveEstimate:
        """A new person's curve in the space of `curves`, by the published algorithm.

        Parameters
        ----------
        image, landmarks, yaw
            As for `synthesize`.
        method : {"affine", "pursuit", "nearest", "mean"}
        part : {"shape", "texture"}
        smoothness : float
            Lambda of the paper's equation 6, for views 2 degrees apart. Its effect fades as they part.
        norm : {"squared", "absolute"}
            How that equation's terms are measured; as printed, they are absolute values.
        """
        as_choice("part", part, PARTS)
        published = PublishedMethod(self._atlas, as_choice("method", method, METHODS), smoothness, norm)
        return published.estimate(observe_all(self._estimator, image, landmarks, yaw), part)

    def to_record(self) -> Record:
        views, details = self._atlas.to_records(), self._transfer.to_records()
        return {"subjects": list(self.subjects), "views": views, "detail_regressions": details}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        subjects = [str(subject) for subject in record["subjects"]]
        # Format version 1 has no detail regressions, so they are learnt as they are needed.
        details = record.get("detail_regressions", ())
        return cls(Atlas.from_records(record["views"], len(subjects)), subjects, details)

    def __repr__(self) -> str:
        return (
            f"<PoseModel: {len(self.subjects)} people, {len(self.yaws)} views from {self.yaws[0]:g} to "
            f"{self.yaws[-1]:g} degrees, {spell_counts(self._atlas.views)} landmarks>"
        )


def _synthesize_one(model: PoseModel, item: Any, **options: Any) -> list[View]:
    fields = "image", "landmarks", "yaw"
    if isinstance(item, Mapping):
        item = tuple(item.get(field) for field in fields)
    elif hasattr(item, "image"):
        item = tuple(getattr(item, field, None) for field in fields)
    return model.synthesize(*(item if isinstance(item, tuple) else (item,)), **options)

"""Fits to detected points, on real scans and on clips: ``python -m benchmarks.calibration.accuracy``."""

import time

import numpy as np

import facefold as ff
from facefold.datasets.coloring import with_colors
from facefold.datasets.eye_parts import opaque_triangles
from facefold.detection import find_landmarks
from facefold.detection.following import Follower
from facefold.geometry.alignment import fit_similarity
from facefold.geometry.camera import view_angles, view_rotation
from facefold.geometry.surface import Surface

from .. import data
from .views import SELFIE_MM, head, portrait


def scan_in_mm(name: str) -> tuple[ff.Mesh, np.ndarray]:
    """A scan, and its vertices in the frame of `views.head`, as a fit to its surface places them."""
    mesh, model = ff.read_mesh(data.folder() / "scan" / f"{name}.obj"), head()
    result = ff.fit(model, ff.targets.Scan(mesh.vertices, mesh.triangles))
    placed = fit_similarity(result.vertices[model.landmarks], model.mean[model.landmarks].astype(np.float64))
    return mesh, placed(mesh.vertices)


def distance(face: np.ndarray, scan: Surface) -> float:
    """The mean distance in mm from the narrow face to a scan, after iterated closest points with scale."""
    face = face[data.NARROW_FACE][::4].astype(np.float64)
    for _ in range(40):
        found = scan.closest(face)
        face = fit_similarity(face, found.points, 1 / (1 + found.distances))(face)
    return float(scan.closest(face).distances.mean())


def scans() -> None:
    model = head()
    for name in ("james", "lee"):
        mesh, vertices = scan_in_mm(name)
        surface, renderer = Surface(vertices, mesh.triangles), ff.rendering.Renderer(vertices, mesh.triangles)
        look = {"texture": mesh.texture, "uv": mesh.uv, "uv_triangles": mesh.uv_triangles, "background": 0.8}
        look["light"] = ff.rendering.Light(ambient=0.7, diffuse=0.4)
        print(f"{name}: the mean face {distance(model.mean, surface):.2f} mm")
        for yaw, away in ((0, 1500), (35, 1500), (-35, 1500), (0, 1e5), (35, 1e5), (0, SELFIE_MM)):
            image, camera = portrait(renderer, (yaw, 0, 0), away, **look)
            points = find_landmarks(image)
            fits = [ff.fit(model, ff.targets.Landmarks(points, camera=each)) for each in (None, camera)]
            without, given = (distance(model.decode(fit.coefficients), surface) for fit in fits)
            print(f"  yaw {yaw} from {away:g} mm: {without:.2f}, and with the camera {given:.2f}")


def clips(people: int = 4, frames: int = 60) -> None:
    """Painted ICT heads that turn and nod, and then stay still under a camera's noise."""
    model, rng = with_colors(head()), np.random.default_rng(1)
    phases = np.linspace(0, 2 * np.pi, frames)[:, None]
    truth = np.vstack([np.sin(phases * (1, 2, 3)) * (35, 15, 8), np.zeros((frames // 2, 3))])
    for _ in range(people):
        renderer = ff.rendering.Renderer(model.decode(model.sample(1, rng)[0]), opaque_triangles(model))
        colors = model.decode_colors(rng.standard_normal(len(model.color_modes)))
        clean = [
            portrait(renderer, angles, colors=colors, background=0.7)[0] for angles in truth[: frames + 1]
        ]
        clean += clean[-1:] * (len(truth) - len(clean))
        images = [(image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8) for image in clean]
        points = list(map(Follower(), images))
        errors = ff.track(model, points).angles - truth
        started = time.process_time()
        ff.track(model, points[:frames] * 10)
        rate = 10 * frames / (time.process_time() - started)
        jitter = [
            np.diff(angles[-frames // 3 :], axis=0).std() for angles in (errors, mediapipe_angles(images))
        ]
        print(
            f"error {np.abs(errors[:frames]).mean(axis=0).round(1)}, "
            f"about its mean {np.abs(errors - errors.mean(axis=0))[:frames].mean(axis=0).round(1)} degrees; "
            f"jitter {jitter[0]:.3f} against MediaPipe's {jitter[1]:.3f}; {rate:.0f} frames a second"
        )


def mediapipe_angles(images: list[np.ndarray]) -> np.ndarray:
    """The pose of MediaPipe's FaceLandmarker, in its mode for video."""
    import mediapipe as mp

    vision = mp.tasks.vision
    options = vision.FaceLandmarkerOptions(
        mp.tasks.BaseOptions(str(data.folder() / "detector" / "face_landmarker.task")),
        vision.RunningMode.VIDEO,
        output_facial_transformation_matrixes=True,
    )
    with vision.FaceLandmarker.create_from_options(options) as landmarker:
        found = [
            landmarker.detect_for_video(mp.Image(mp.ImageFormat.SRGB, image), 33 * number)
            for number, image in enumerate(images)
        ]
    return np.array(
        [view_angles(view_rotation() @ each.facial_transformation_matrixes[0][:3, :3]) for each in found]
    )


if __name__ == "__main__":
    scans()
    clips()

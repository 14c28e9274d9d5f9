"""From samples to view models and their atlas."""

import tempfile
from dataclasses import replace
from itertools import pairwise

import numpy as np

from facefold._core.checks import Floats, as_count
from facefold.appearance.frame import MIN_SIZE, default_size
from facefold.geometry.pca import count_components
from facefold.io.progress import track

from .atlas import FACING, Atlas
from .lucas_kanade import LandmarkRefiner
from .meshes import same_scheme
from .registration import register
from .samples import Photograph, Samples, collect
from .view_model import ViewModel, visible_frame

_LARGEST_DEFAULT_SIZE = 128
# Learning what passes between two views takes memory as the square of the size: 4 GB at 768.
_LARGEST_SIZE = 512
# Faces beyond this many bytes wait in a temporary file, which has no name and goes when training ends.
_HELD_IN_MEMORY = 1 << 27
# In degrees. The mesh is made on the most frontal view, and is registered from one scheme to the next.
_NEARLY_FRONTAL, _WIDEST_GAP = 30, 70


def train_atlas(
    samples: Samples, n_components: float | None, size: int | None, check: bool, progress: bool
) -> tuple[Atlas, list[str]]:
    """The views in their atlas, and the names of the people that they number."""
    if size is not None:
        size = as_count("size", size, MIN_SIZE, _LARGEST_SIZE)
    with tempfile.SpooledTemporaryFile(_HELD_IN_MEMORY) as file:
        by_name = collect(samples, file, check, progress)
        if check:
            _require_close_views(
                {yaw: len(next(iter(each.values())).landmarks) for yaw, each in by_name.items()}
            )
        subjects = sorted(set().union(*by_name.values()))
        numbers = {subject: number for number, subject in enumerate(subjects)}
        views = {yaw: {numbers[name]: p for name, p in people.items()} for yaw, people in by_name.items()}
        size = size or default_size(np.array(_shapes(views[min(views, key=abs)])), _LARGEST_DEFAULT_SIZE)
        models = _train_views(views, n_components, size, progress)
    return register(models, size), subjects


def _require_close_views(counts: dict[float, int]) -> None:
    """Refuse views, each with its number of landmarks, on which one mesh cannot be laid."""
    for first, second in pairwise(counts):
        if first < -_NEARLY_FRONTAL and second > _NEARLY_FRONTAL and second - first < FACING:
            reason = "each hide what the other shows"
        elif counts[first] != counts[second] and second - first > _WIDEST_GAP:
            reason = "have different landmarks, and are too far apart to be matched by their pictures"
        else:
            continue
        raise ValueError(f"the views at {first:g} and {second:g} {reason}; add a view between them")


def _train_views(
    views: dict[float, dict[int, Photograph]], n_components: float | None, size: int, progress: bool
) -> list[ViewModel]:
    count_components(n_components, np.ones(max(map(len, views.values())) - 1))
    # A grey model keeps a photograph's colours, whereas one grey view among coloured ones would drain them.
    channels = min(max(each.channels for each in people.values()) for people in views.values())
    yaws = sorted(views, key=abs)
    models: dict[float, ViewModel] = {}

    def train(yaw: float, photographs: dict[int, Photograph]) -> ViewModel:
        frame = visible_frame(_shapes(photographs), size, yaw, models[yaws[0]].frame if models else None)
        # A view with few people keeps what they can give.
        count = min(n_components, len(photographs) - 1) if n_components and n_components > 1 else n_components
        return ViewModel.train(yaw, frame, photographs, count, channels)

    for yaw in track(yaws, "Training views", progress):
        models[yaw] = train(yaw, views[yaw])
        if not same_scheme(models[yaw].mean_shape, models[yaws[0]].mean_shape):
            refine = LandmarkRefiner(models[yaw])
            refined = {
                person: replace(each, landmarks=refine(each.image(), each.landmarks, each.backdrop))
                for person, each in views[yaw].items()
            }
            models[yaw] = train(yaw, refined)
    return [models[yaw] for yaw in views]


def _shapes(photographs: dict[int, Photograph]) -> list[Floats]:
    return [photograph.landmarks for photograph in photographs.values()]

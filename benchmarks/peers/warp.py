"""The piecewise-affine warp against OpenCV's routes, on a real photograph and its landmarks."""

import lazy_loader
import numpy as np
import scipy.sparse

import facefold as ff

from .. import data
from .race import Race

cv2 = lazy_loader.load("cv2")


def photograph(size, n_points):
    """A picture, and two faces' landmarks that fill its frame."""
    paths = sorted((data.folder() / "london" / "neutral_front").glob("*.pts"))[:2]
    if n_points == 68:
        model = data.ict()
        faces = model.decode(model.sample(2, rng=0))[:, model.landmarks, :2] * (1, -1)
    else:
        faces = [ff.read_landmarks(path) for path in paths]
    source, target = (
        ((face - face.min(axis=0)) / np.ptp(face, axis=0) * 0.96 + 0.02) * size for face in faces
    )
    return cv2.resize(ff.read_image(paths[0].with_suffix(".jpg")), (size, size)), source, target


def subdivide(target, size):
    """OpenCV's Delaunay triangles, as indices."""
    points = target.astype(np.float32)
    subdivision = cv2.Subdiv2D((0, 0, size, size))
    subdivision.insert(points)
    keys = points.view(np.int64).ravel()
    order = keys.argsort()
    return order[np.searchsorted(keys, subdivision.getTriangleList().view(np.int64), sorter=order)]


def affines(source, target, triangles):
    """For each triangle, the (2, 3) map from target to source."""
    corners = np.concatenate([target[triangles], np.ones((len(triangles), 3, 1))], axis=2)
    return np.linalg.solve(corners, source[triangles]).transpose(0, 2, 1).copy()


def patches(target, triangles):
    """Each triangle's box, and its mask within that box."""
    corners = target[triangles]
    lows, highs = corners.min(axis=1).astype(int), corners.max(axis=1).astype(int) + 2
    outlines = np.rint((corners - lows[:, None]) * 16).astype(np.int32)
    masks = [
        cv2.fillConvexPoly(np.zeros((height, width), np.uint8), outline, 1, cv2.LINE_8, 4)
        for (width, height), outline in zip((highs - lows).tolist(), outlines, strict=True)
    ]
    return lows, masks


def per_triangle(image, maps, lows, masks):
    out = np.zeros_like(image)
    maps[:, :, 2] += np.einsum("tij,tj->ti", maps[:, :, :2], lows)
    for matrix, (left, top), mask in zip(maps, lows.tolist(), masks, strict=True):
        height, width = mask.shape
        patch = cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        cv2.copyTo(patch, mask, out[top : top + height, left : left + width])
    return out


def one_shot_per_triangle(image, source, target):
    triangles = subdivide(target, len(image))
    return per_triangle(image, affines(source, target, triangles), *patches(target, triangles))


def one_shot_by_labels(image, source, target):
    """Paint each pixel's triangle, look up its map, and remap once."""
    size = len(image)
    triangles = subdivide(target, size)
    labels = np.zeros((size, size), np.int32)
    for label, outline in enumerate(np.rint(target[triangles] * 16).astype(np.int32), 1):
        cv2.fillConvexPoly(labels, outline, label, cv2.LINE_8, 4)
    outside = [[[0, 0, -9], [0, 0, -9]]]
    table = np.concatenate([outside, affines(source, target, triangles)], dtype=np.float32)
    steps = np.arange(size, dtype=np.float32)
    x, y = (
        a.take(labels) * steps + b.take(labels) * steps[:, None] + c.take(labels)
        for a, b, c in table.transpose(1, 2, 0)
    )
    return cv2.remap(image, x, y, cv2.INTER_LINEAR)


def map_makers(prepared):
    """Quick ways from source points to `cv2.remap`'s map, with all that the target fixes done already."""
    triangles, labels, mask = prepared.triangles, prepared.triangle_index, prepared.mask
    rows, columns = np.nonzero(mask)
    corners = triangles[labels[mask]]
    edges = prepared.target[corners[:, 1:]] - prepared.target[corners[:, :1]]
    offsets = np.column_stack([columns, rows]) - prepared.target[corners[:, 0]]
    weights = np.linalg.solve(edges.transpose(0, 2, 1), offsets[..., None])[..., 0]

    # Pixels outside the mesh take one more point, which lies off the image.
    shares = np.concatenate(
        [np.column_stack([1 - weights.sum(axis=1), weights]).ravel(), np.ones((~mask).sum())]
    )
    pixels = np.concatenate([np.flatnonzero(mask).repeat(3), np.flatnonzero(~mask)])
    points = np.concatenate([corners.ravel(), np.full((~mask).sum(), len(prepared.target))])
    matrix = scipy.sparse.csr_matrix((shares.astype(np.float32), (pixels, points)))

    def by_matrix(source):
        return (matrix @ np.vstack([source, [-9, -9]], dtype=np.float32)).reshape(*mask.shape, 2)

    # A triangle's affine map is the bilinear interpolation of a 2 x 2 cell, so remap can make its own map.
    cells = np.full((*mask.shape, 2), 0.5, np.float32)
    cells[mask] = weights + np.column_stack([0 * rows, 2 * labels[mask] + 2])

    def by_atlas(source):
        a, b, c = source[triangles].T.swapaxes(0, 1)
        atlases = np.full((2, len(triangles) + 1, 4), -9, np.float32)
        atlases[:, 1:] = np.stack([a, b, c, b + c - a], axis=-1)
        # One at a time, since OpenCV interpolates two channels to only 1/32 of a pixel.
        return [cv2.remap(atlas.reshape(-1, 2), cells, None, cv2.INTER_LINEAR) for atlas in atlases]

    return by_matrix, by_atlas


def races():
    cv2.setNumThreads(1)
    for size in (256, 1024):
        for n_points in (68, 478):
            yield from races_on(*photograph(size, n_points))


def races_on(image, source, target):
    shape = image.shape[:2]
    prepared = ff.PiecewiseAffine(target, shape)
    by_matrix, by_atlas = map_makers(prepared)
    ready, boxes = by_matrix(source), patches(target, prepared.triangles)
    ready_x, ready_y = cv2.split(ready)
    # OpenCV's polygons spill over the mesh's border, and Subdiv2D may drop thin triangles on it.
    inside = cv2.erode(prepared.mask.view(np.uint8), np.ones((9, 9))) > 0

    def check(ours, theirs):
        difference = np.abs(ours[inside].astype(int) - theirs[inside]).mean()
        assert difference < 0.5, difference
        return f"mean difference {difference:.3f} levels"

    def remap(positions, y=None):
        return cv2.remap(image, positions, y, cv2.INTER_LINEAR)

    job = f"Warp RGB uint8, {shape[0]} px, {len(source)} points"
    routes = {
        "OpenCV remap, maps by sparse matrix": lambda: remap(by_matrix(source)),
        "OpenCV remap, maps by remap": lambda: remap(*by_atlas(source)),
        "OpenCV per triangle": lambda: per_triangle(
            image, affines(source, target, prepared.triangles), *boxes
        ),
    }
    yield Race(f"{job}, prepared", lambda: prepared(image, source), routes, 2, check)
    routes = {
        "OpenCV remap, one map": lambda: remap(ready),
        "OpenCV remap, two maps": lambda: remap(ready_x, ready_y),
    }
    yield Race(f"{job}, prepared, against ready maps", lambda: prepared(image, source), routes, 1, check)
    routes = {
        "OpenCV per triangle": lambda: one_shot_per_triangle(image, source, target),
        "OpenCV labels and remap": lambda: one_shot_by_labels(image, source, target),
    }
    yield Race(f"{job}, one-shot", lambda: ff.warp(image, source, target, shape), routes, 2, check)

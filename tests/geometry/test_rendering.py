import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import facefold as ff
from facefold.geometry.camera import view_rotation
from facefold.rendering import Light, Renderer, frame

pytestmark = pytest.mark.core

SHAPE = (40, 48)
CAMERA = ff.Camera(60, (20.5, 22))
IN_PIXELS = ff.Similarity.identity(3)
QUAD = np.array([[0, 1, 2], [0, 2, 3]])
SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
seeds = st.integers(0, 2**32 - 1)
cameras = st.sampled_from([None, CAMERA])


def ball(rings=40):
    polar, azimuth = np.meshgrid(
        np.linspace(0, np.pi, rings), np.linspace(0, 2 * np.pi, 2 * rings, endpoint=False), indexing="ij"
    )
    vertices = np.stack(
        [np.sin(polar) * np.sin(azimuth), np.cos(polar), np.sin(polar) * np.cos(azimuth)], axis=-1
    )
    index = np.arange(polar.size).reshape(polar.shape)
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], beside[1:], beside[:-1]], axis=-1).reshape(-1, 4)
    return vertices.reshape(-1, 3), quads[:, QUAD].reshape(-1, 3)


def tangle(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(36, 3)), np.arange(36).reshape(12, 3)


def cast_rays(posed, triangles, pixels, camera):
    """The depth, triangle and barycentric coordinates of the first hit through each pixel (n, 2)."""
    origins = np.pad(pixels, ((0, 0), (0, 1))) * (camera is None)
    slopes = 0 * pixels if camera is None else (pixels - camera.principal_point) / camera.focal_length
    a, b, c = posed[triangles].transpose(1, 0, 2)
    columns = np.broadcast_arrays(b - a, c - a, -np.pad(slopes, ((0, 0), (0, 1)), constant_values=1)[:, None])
    u, v, depth = np.linalg.solve(np.stack(columns, axis=-1), (origins[:, None] - a)[..., None])[
        ..., 0
    ].transpose(2, 0, 1)
    weights = np.stack([1 - u - v, u, v], axis=-1)
    depth[weights.min(axis=-1) < -1e-9] = np.inf
    first, rays = depth.argmin(axis=1), np.arange(len(pixels))
    return depth[rays, first], np.where(np.isinf(depth[rays, first]), -1, first), weights[rays, first]


def pixel_centres(shape):
    return np.indices(shape)[::-1].transpose(1, 2, 0).astype(float)


@given(seeds, cameras, st.sampled_from([False, True, 3]))
def test_geometry_matches_ray_casting(seed, camera, antialias):
    vertices, triangles = tangle(seed)
    picture = ff.render(vertices, triangles, SHAPE, 25, pitch=10, camera=camera, antialias=antialias)
    depth, index, weights = cast_rays(
        picture.pose(vertices), triangles, pixel_centres(SHAPE).reshape(-1, 2), camera
    )
    agree = picture.triangle_index.ravel() == index
    assert (~agree).sum() <= 1
    assert_allclose(picture.depth.ravel()[agree], depth[agree], atol=2e-3)
    assert_allclose(
        picture.barycentric.reshape(-1, 3)[agree], (weights * (index >= 0)[:, None])[agree], atol=2e-3
    )


@given(seeds, cameras)
def test_visibility_matches_ray_casting(seed, camera):
    vertices, triangles = tangle(seed)
    points = ff.SurfacePoints(triangles, np.random.default_rng(seed).dirichlet([3, 3, 3], 12))
    picture = ff.render(vertices, triangles, SHAPE, -40, camera=camera, landmarks=points)
    posed = picture.pose(points.locate(vertices))
    assert_allclose(picture.landmarks, camera.project(posed) if camera else posed[:, :2])
    gap = (
        posed[:, 2] - cast_rays(picture.pose(vertices), triangles, picture.landmarks, camera)[0]
    ) / picture.pose.scale
    assert picture.visible[gap < 1e-6].all()
    assert not picture.visible[gap > 0.1].any()


def test_a_landmark_off_the_picture_is_not_visible():
    picture = ff.render(SQUARE * (100, 20, 1), QUAD, SHAPE, pose=IN_PIXELS, landmarks=[0, 1, 3])
    assert picture.visible.tolist() == [True, False, True]
    assert ff.render(SQUARE, QUAD, SHAPE).visible is None


def test_a_turned_head_hides_its_far_jaw(ict):
    picture = ff.render(ict.mean, ict.triangles, (128, 128), 60, landmarks=ict.landmarks)
    assert picture.visible[[0, 1, 2, 3, 30]].all()
    assert not picture.visible[13:17].any()
    assert picture.landmarks[30, 0] > 80


@pytest.mark.parametrize("winding", [1, -1])
def test_a_balls_normals_are_a_normal_map_and_light_it(winding):
    vertices, triangles = ball()
    light = Light((1, 2, 2), ambient=0.2, diffuse=0.7, specular=0)
    picture = ff.render(
        vertices,
        triangles[:, ::winding],
        (64, 64),
        70,
        roll=20,
        colors=(1, 0.5, 0),
        light=light,
        antialias=False,
        dtype=float,
    )
    x, y = ((pixel_centres((64, 64)) - 31.5) / picture.pose.scale).transpose(2, 0, 1)
    inner = x**2 + y**2 < 0.8
    expected = np.stack([x[inner], -y[inner], np.sqrt(1 - x[inner] ** 2 - y[inner] ** 2)], axis=1)
    assert_allclose(picture.normals[inner], expected, atol=0.05)
    assert_allclose(picture.depth[inner], -picture.pose.scale * expected[:, 2], rtol=0.01)
    gain = 0.2 + 0.7 * np.maximum(picture.normals @ (1, 2, 2) / 3, 0)
    assert_allclose(picture.image, (gain * picture.mask)[..., None] * (1, 0.5, 0), atol=1e-4)
    assert not picture.normals[~picture.mask].any()


def rewound(triangles, way):
    """The same surface, with its triangles wound or listed another way."""
    rng, back = np.random.default_rng(0), triangles[:, ::-1]
    chosen = rng.random(len(triangles)) < 0.5
    return {
        "mixed": np.where(chosen[:, None], back, triangles),
        "one reversed": np.r_[triangles[:-1], back[-1:]],
        "double-sided": np.r_[triangles, back],
        "shuffled": rng.permutation(np.r_[triangles, np.roll(back, 1, axis=1)]),
        "partly double-sided": np.r_[triangles, back[chosen]],
        "listed twice": np.r_[triangles, triangles],
    }[way]


def assert_same_shading(vertices, triangles, others, tolerance):
    ours, theirs = (
        ff.render(vertices, rows, (64, 64), 25, pitch=20, dtype=float, antialias=False)
        for rows in (triangles, others)
    )
    assert_array_equal(ours.mask, theirs.mask)
    assert_allclose(theirs.normals, ours.normals, atol=tolerance)
    assert_allclose(theirs.image, ours.image, atol=tolerance)


@pytest.mark.parametrize(
    "way", ["mixed", "one reversed", "double-sided", "shuffled", "partly double-sided", "listed twice"]
)
def test_winding_does_not_change_the_picture(head, way):
    tetrahedron = (
        [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]],
        [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]],
    )
    for vertices, triangles in (head.mean, head.triangles), tetrahedron, (SQUARE, QUAD), (SQUARE, QUAD[:1]):
        assert_same_shading(vertices, triangles, rewound(np.array(triangles), way), 1e-3)


def test_quads_may_be_split_another_way_on_their_backs():
    for (vertices, triangles), tolerance in (ball(), 0.05), ((SQUARE, QUAD), 1e-3):
        quads = np.c_[triangles[::2], triangles[1::2, 2]]
        both = np.r_[triangles, quads[:, ::-1][:, QUAD].reshape(-1, 3)]
        assert_same_shading(vertices, triangles, both, tolerance)


def test_a_band_with_one_side_has_no_seam():
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)[:, None]
    across = np.array([-0.1, 0.1])
    radius = 1 + across * np.cos(turn / 2)
    vertices = np.dstack([radius * np.cos(turn), radius * np.sin(turn), across * np.sin(turn / 2)]).reshape(
        -1, 3
    )
    ends = np.r_[np.arange(120), 1, 0].reshape(-1, 2)
    triangles = np.c_[ends[:-1], ends[1:, ::-1]][:, QUAD].reshape(-1, 3)
    picture = ff.render(vertices, triangles, (128, 128))
    a, b, c = vertices[triangles[picture.triangle_index[picture.mask]]].transpose(1, 0, 2)
    flat = np.cross(b - a, c - a)
    flat *= np.sign(flat[:, 2:]) / np.linalg.norm(flat, axis=1, keepdims=True)
    assert (flat * picture.normals[picture.mask]).sum(axis=1).min() > 0.98


def test_triangles_that_are_edited_in_place_are_drawn_anew():
    triangles = QUAD.copy()
    whole = ff.render(SQUARE, triangles, SHAPE)
    triangles[1] = triangles[0]
    assert not (ff.render(SQUARE, triangles, SHAPE).triangle_index == whole.triangle_index).all()
    with pytest.raises(ValueError, match="out of range"):
        ff.render(SQUARE[:2], triangles, SHAPE)


def test_texture_coordinates_repeat(rng):
    texture = rng.random((4, 6, 3))

    def draw(texture, uv):
        corners = SQUARE * (48, -40, 1) + (-0.5, 39.5, 0)
        options = {"pose": IN_PIXELS, "light": None, "antialias": False}
        return ff.render(corners, QUAD, SHAPE, texture=texture, uv=uv, **options).image

    uv = SQUARE[:, :2]
    once = draw(texture, uv)
    assert_allclose(once[0, 0], texture[0, 0], atol=1e-6)
    assert_allclose(draw(texture, uv + np.array([-3, 1000])), once, atol=1e-6)
    tiled = np.tile(texture, (4, 4, 1))
    assert_allclose(draw(texture, 2.5 * uv - 0.75), draw(tiled, (2.5 * uv + 0.25) / 4), atol=1e-4)


@given(seeds, cameras)
def test_colors_and_textures_are_perspective_correct(seed, camera):
    vertices, triangles = tangle(seed)
    uv = np.random.default_rng(seed).uniform(0.1, 0.9, (36, 2))
    draw = Renderer(vertices, triangles)
    options = {"camera": camera, "light": None, "antialias": False}
    colored = draw(SHAPE, colors=np.pad(uv, ((0, 0), (0, 1))), dtype=np.float32, **options)
    assert_allclose(colored.image[..., :2], colored.interpolate(uv), atol=1e-3)
    # Each texel holds its own coordinates.
    texture = np.pad((pixel_centres((8, 16))[::-1] + 0.5) / (16, 8), ((0, 0), (0, 0), (0, 1)))
    textured = draw(SHAPE, texture=texture, uv=uv[::-1], uv_triangles=35 - triangles, **options)
    assert_allclose(textured.image, colored.image, atol=1e-5)


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_texture_that_fills_the_picture_comes_back(rng, dtype, channels):
    texture = rng.integers(0, 256, (*SHAPE, *channels)).astype(dtype)
    picture = ff.render(
        SQUARE * (48, -40, 1) + (-0.5, 39.5, 0),
        QUAD,
        SHAPE,
        pose=IN_PIXELS,
        texture=texture,
        uv=SQUARE[:, :2],
        light=None,
        antialias=False,
    )
    assert picture.image.dtype == dtype
    assert_allclose(picture.image, np.broadcast_to(np.atleast_3d(texture)[..., :3], (*SHAPE, 3)), atol=0.01)


@pytest.mark.parametrize("antialias", [False, True, 3])
def test_a_fine_mesh_has_no_cracks(antialias):
    picture = ff.render(
        *ball(150), (200, 300), 33, pitch=21, colors=(1, 1, 1), light=None, antialias=antialias
    )
    inner = np.linalg.norm(pixel_centres((200, 300)) - (149.5, 99.5), axis=-1) < picture.pose.scale - 1.5
    assert (picture.image[inner] == 255).all()
    assert (picture.depth[inner] < 0).all()


def test_antialiasing_approaches_each_pixels_true_cover():
    corners, options = (
        np.array([[3.2, 4.1, 0], [44.3, 11.7, 0], [15.9, 36.4, 0]]),
        {"colors": (1, 1, 1), "light": None, "dtype": float},
    )
    fine = ff.render(corners * 16 + 7.5, [[0, 1, 2]], (640, 768), pose=IN_PIXELS, antialias=False)
    cover = fine.mask.reshape(40, 16, 48, 16).mean(axis=(1, 3))
    errors = [
        np.linalg.norm(
            ff.render(corners, [[0, 1, 2]], SHAPE, pose=IN_PIXELS, antialias=level, **options).image[..., 0]
            - cover
        )
        for level in (False, True, 4, 8)
    ]
    assert (np.divide(errors[1:], errors[:-1]) < 0.6).all()


def test_the_background_shows_where_the_mesh_does_not(rng):
    behind, out = rng.integers(0, 256, (*SHAPE, 3), np.uint8), np.empty((*SHAPE, 3), np.uint8)
    picture = ff.render(
        *ball(), SHAPE, colors=(10, 20, 30), light=None, background=behind, antialias=False, out=out
    )
    assert picture.image is out
    assert_array_equal(out, np.where(picture.mask[..., None], (10, 20, 30), behind))
    assert ff.render(*ball(), SHAPE, background=1).image[0, 0].tolist() == [255] * 3


@given(seeds, cameras, st.floats(-180, 180), st.floats(-90, 90), st.floats(-180, 180))
def test_framing_holds_the_mesh_at_a_scale_that_ignores_yaw(seed, camera, yaw, pitch, roll):
    vertices, _ = tangle(seed)
    pose, frontal = (
        frame(vertices, SHAPE, angle, pitch=pitch, roll=roll, camera=camera) for angle in (yaw, 0)
    )
    assert pose.scale == pytest.approx(frontal.scale)
    assert_allclose(pose.rotation, view_rotation(yaw, pitch, roll))
    pixels = camera.project(pose(vertices)) if camera else pose(vertices)[:, :2]
    assert (abs(pixels - (23.5, 19.5)) <= np.multiply((48, 40), 0.4501)).all()


def test_units_origin_strays_and_flat_triangles_change_nothing():
    vertices, triangles = ball()
    expected = ff.render(vertices, triangles, SHAPE, 20).image.astype(int)
    for mesh in [
        (vertices * 1e-9, triangles),
        (vertices * 1e3 + 1e10, triangles.astype(np.uint16)),
        (np.vstack([vertices, [50, 0, 0]]), np.vstack([triangles, [[0, 0, 900], [7, 7, 7]]])),
    ]:
        assert abs(ff.render(*mesh, SHAPE, 20).image - expected).mean() < 0.05
    assert not ff.render(np.ones((3, 3)), [[0, 1, 2]], SHAPE).mask.any()


@given(seeds, st.integers(0, 11))
def test_huge_and_edge_on_triangles_give_finite_results(seed, power):
    rng = np.random.default_rng(seed)
    vertices = rng.integers(-2, 3, (12, 3)) * 10.0 ** rng.integers(-6, power + 1, (12, 3))
    picture = ff.render(
        vertices, rng.integers(0, 12, (30, 3)), SHAPE, pose=IN_PIXELS, dtype=np.float32, landmarks=range(12)
    )
    for values in (
        picture.image,
        picture.normals,
        picture.barycentric,
        picture.depth[picture.mask],
        picture.visible,
    ):
        assert np.isfinite(values).all()


def test_threads_pickling_and_later_edits_change_nothing(set_threads):
    vertices, triangles = ball(100)
    vertices = vertices.astype(np.float32)
    set_threads(1)
    expected = ff.render(vertices, triangles, (300, 300), 10, landmarks=[5, 9000])
    set_threads(3)
    picture = ff.render(vertices, triangles, (300, 300), 10, landmarks=[5, 9000])
    renderer = pickle.loads(pickle.dumps(Renderer(vertices, triangles)))
    vertices[:], triangles[:] = 0, 0
    assert picture.depth.dtype == picture.normals.dtype == np.float32
    for other in (
        picture,
        pickle.loads(pickle.dumps(picture)),
        renderer((300, 300), 10, landmarks=[5, 9000]),
    ):
        for name in ("image", "depth", "normals", "triangle_index", "landmarks", "visible"):
            assert_array_equal(getattr(other, name), getattr(expected, name))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vertices": SQUARE * np.nan}, r"vertices\[0, 0\] is nan"),
        ({"vertices": SQUARE[:, :2]}, "vertices must have shape"),
        ({"triangles": QUAD + 1}, "1-based"),
        ({"triangles": QUAD - 2**40}, "out of range"),
        ({"triangles": QUAD[:0]}, "triangles is empty"),
        ({"triangles": None}, "triangles must be"),
        ({"shape": (0, 5)}, "limits"),
        ({"shape": (9000, 9000), "antialias": 8}, "antialias"),
        ({"yaw": np.inf}, "yaw"),
        ({"yaw": 5, "pose": IN_PIXELS}, "not both"),
        ({"pose": IN_PIXELS, "camera": CAMERA}, "behind the camera"),
        ({"pose": ff.Similarity(1e14, np.eye(3), np.zeros(3))}, "from the picture"),
        ({"pose": ff.Similarity(1, -np.eye(3), np.zeros(3))}, "mirror"),
        ({"colors": np.ones((3, 3))}, "colors must have shape"),
        ({"colors": (255.0, 0, 0)}, "white is 1"),
        ({"texture": np.ones((2, 2))}, "needs uv"),
        ({"texture": np.ones((2, 2)), "uv": np.ones((5, 2))}, "uv_triangles is needed"),
        ({"texture": np.ones((2, 2)), "uv": np.ones((2, 2)), "uv_triangles": QUAD}, "uv_triangles has"),
        ({"background": np.ones((3, 3, 3))}, "background"),
        ({"landmarks": [4]}, "landmarks"),
        ({"light": (0, 0, 1)}, "Light"),
        ({"dtype": int}, "dtype"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        ff.render(**{"vertices": SQUARE, "triangles": QUAD, "shape": SHAPE, **changes})


def test_a_models_uvs_serve_as_they_are(rng):
    vertices, triangles, uv = np.eye(3), [[0, 1, 2]], rng.random((3, 2))
    look = {"shape": (16, 16), "texture": rng.random((4, 4, 3))}
    by_corner, by_vertex = (ff.render(vertices, triangles, uv=each, **look).image for each in (uv[None], uv))
    np.testing.assert_array_equal(by_corner, by_vertex)


@pytest.mark.parametrize("name", ["texture", "background"])
def test_floats_that_run_to_255_are_refused(name):
    look = {"texture": np.ones((8, 8)), name: np.full((8, 8), 128.0)}
    with pytest.raises(ValueError, match=f"{name} averages 128"):
        ff.render(np.eye(3), [[0, 1, 2]], (8, 8), uv=np.eye(3, 2), dtype="uint8", **look)

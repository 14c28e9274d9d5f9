import gc
from functools import partial
from itertools import chain, product

import numpy as np
import pytest

import facefold as ff
from facefold.geometry.normals import WEIGHTINGS
from tests.geometry.normals_reference import terrain

torch = pytest.importorskip("torch")
fft = pytest.importorskip("facefold.torch")
assert_close = torch.testing.assert_close


@pytest.fixture(autouse=True)
def seeded():
    """gradgradcheck draws its cotangents from PyTorch's global generator."""
    torch.manual_seed(0)


@pytest.fixture
def mesh(rng):
    vertices, triangles = terrain(rng, 4)
    batch = vertices + rng.normal(0, 0.05, (2, *vertices.shape))
    return torch.tensor(batch, requires_grad=True), ff.Topology(triangles, len(vertices))


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_normals_pass_gradcheck(mesh, weighting):
    vertices, topology = mesh
    assert torch.autograd.gradcheck(lambda points: fft.vertex_normals(points, topology, weighting), vertices)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_the_error_passes_gradcheck_by_every_argument(mesh, rng, weighting, batch):
    vertices, topology = mesh
    target = torch.tensor(rng.normal(size=(*batch, 16, 3)), requires_grad=True)
    weights = torch.tensor(rng.uniform(0.5, 2, (*batch, 16)), requires_grad=True)

    def error(vertices, target, weights):
        return fft.normal_error(vertices, topology, target, weighting, weights=weights)

    assert torch.autograd.gradcheck(error, (vertices, target, weights))


def test_values_are_those_of_the_numpy_functions_in_the_tensors_type(mesh, rng):
    vertices, topology = mesh[0][0].detach().float().requires_grad_(), mesh[1]
    points, target = vertices.detach().numpy(), rng.normal(size=(16, 3))
    normals = fft.vertex_normals(vertices, torch.tensor(topology.triangles))
    np.testing.assert_array_equal(normals.detach(), topology.vertex_normals(points))

    error, expected = (
        fft.normal_error(vertices, topology, target),
        topology.normal_error_gradient(points, target),
    )
    error.backward()
    assert normals.dtype == error.dtype == torch.float32
    assert error.item() == pytest.approx(expected.error)
    np.testing.assert_array_equal(vertices.grad, expected.gradient)


def test_a_missing_target_gives_no_nan_to_any_gradient(mesh, rng):
    vertices, topology = mesh
    target, weights = rng.normal(size=(16, 3)), np.ones(16)
    target[3], weights[3] = np.nan, 0
    target, weights = torch.tensor(target, requires_grad=True), torch.tensor(weights, requires_grad=True)
    fft.normal_error(vertices, topology, target, weights=weights).sum().backward()
    assert all(tensor.grad.isfinite().all() for tensor in (vertices, target, weights))


def test_bad_tensors_are_named(mesh):
    vertices, topology = mesh
    with pytest.raises(ValueError, match="vertices must be a tensor of floats"):
        fft.vertex_normals(vertices.long(), topology)
    with pytest.raises(ValueError, match="vertices must be on the CPU"):
        fft.vertex_normals(vertices.to("meta"), topology)
    with pytest.raises(ValueError, match=r"vertices must have shape \(..., 16, 3\)"):
        fft.vertex_normals(vertices[:, 1:], topology)


# Each case is a function of float64 tensors, and those tensors. All have a batch of two.


def tensors(*arrays):
    return tuple(torch.tensor(array, requires_grad=True) for array in arrays)


def small_model(rng):
    vertices, triangles = terrain(rng, 4)
    modes, expressions = rng.normal(0, 0.05, (2, 3, 16, 3))
    points = ff.SurfacePoints(triangles[:5], rng.dirichlet([1, 1, 1], 5))
    return ff.ShapeModel(vertices, modes, triangles, points, expressions[:2])


def small_warp(rng):
    """A warp, and two sets of source points that reach past each side of a 6 x 7 image."""
    target = np.array([[0, 0], [19, 0], [19, 4], [0, 4], [8.3, 1.9]])
    corners = np.array([[-1.6, -1.4], [7.5, 1.2], [6.4, 6.3], [1.3, 4.1], [3, 3]])
    return ff.PiecewiseAffine(target, (6, 21)), corners + rng.normal(0, 0.1, (2, 5, 2))


def cases():
    rng = np.random.default_rng(1)
    model, (prepared, source) = small_model(rng), small_warp(rng)
    topology, triangles = model.topology, torch.tensor(model.triangles)
    vertices, pair = model.decode(model.sample(2, rng)), rng.normal(size=(2, 2, 5))
    return {
        "normals": (lambda points: fft.vertex_normals(points, topology), tensors(vertices)),
        "normals of triangles": (lambda points: fft.vertex_normals(points, triangles), tensors(vertices)),
        "error": (
            lambda points, target, weights: fft.normal_error(points, topology, target, weights=weights),
            tensors(vertices, rng.normal(size=(2, 16, 3)), rng.uniform(0.5, 2, (2, 16))),
        ),
        "warp": (lambda *inputs: fft.warp(*inputs, prepared), tensors(rng.random((2, 6, 7, 3)), source)),
        "warp of planes": (
            lambda *inputs: fft.warp(*inputs, prepared, channels_first=True),
            tensors(rng.random((2, 5, 6, 7)), source),
        ),
        "warp of channels stored last": (
            lambda image, points: fft.warp(image.movedim(-1, -3), points, prepared, channels_first=True),
            tensors(rng.random((2, 6, 7, 3)), source),
        ),
        "layer": (fft.ShapeLayer(model), tensors(rng.normal(size=(2, 3)), rng.random((2, 2)))),
        "distance": (fft.sphere.distance, tensors(*pair)),
        "log": (fft.sphere.log, tensors(*pair)),
        "exp": (fft.sphere.exp, tensors(*pair)),
        "geodesic": (lambda a, b: fft.sphere.geodesic(a, b, 0.3), tensors(*pair)),
    }


CASES = cases()
IN_THE_CORE = [name for name in CASES if name.startswith(("normals", "error", "warp"))]
each_case = pytest.mark.parametrize(("function", "inputs"), CASES.values(), ids=CASES)


def loss_of(function):
    return lambda *inputs: function(*inputs).sin().sum()


def gradients(function, inputs):
    return torch.autograd.grad(loss_of(function)(*inputs), inputs)


def gradient_function(function, inputs):
    return torch.func.grad(loss_of(function), tuple(range(len(inputs))))


@each_case
def test_gradcheck_passes(function, inputs):
    assert torch.autograd.gradcheck(function, inputs, check_batched_grad=True, fast_mode=True)


@each_case
def test_grad_and_vmap_agree_with_autograd_on_a_batch(function, inputs):
    expected = gradients(function, inputs)
    assert_close(gradient_function(function, inputs)(*inputs), expected)
    assert_close(torch.vmap(function)(*inputs), function(*inputs))
    assert_close(gradients(torch.vmap(function), inputs), expected)
    assert_close(torch.vmap(gradient_function(function, inputs))(*inputs), expected)
    assert_close(
        torch.func.jacrev(function)(*inputs), torch.autograd.functional.jacobian(function, inputs)[0]
    )


@each_case
def test_vmap_takes_any_one_argument_on_any_axis(function, inputs):
    for mapped, batch in enumerate(inputs):
        before, after = [x[0] for x in inputs[:mapped]], [x[0] for x in inputs[mapped + 1 :]]
        axes = (None,) * len(before) + (-1,) + (None,) * len(after)
        found = torch.vmap(function, axes)(*before, batch.movedim(0, -1), *after)
        assert_close(found, torch.stack([function(*before, item, *after) for item in batch]))


@each_case
def test_compiles_without_a_graph_break(function, inputs):
    torch.compiler.reset()
    expected = gradients(function, inputs)
    compiled = partial(torch.compile, fullgraph=True, backend="aot_eager")
    assert_close(gradients(compiled(function), inputs), expected)
    per_item = compiled(torch.vmap(gradient_function(function, inputs)))
    assert_close(per_item(*(x.detach() for x in inputs)), expected)


def test_the_default_compiler_runs_the_core_at_any_batch_size():
    functions, inputs = zip(*(CASES[name] for name in IN_THE_CORE), strict=True)

    def results(batches):
        return [function(*batch) for function, batch in zip(functions, batches, strict=True)]

    compiled = torch.compile(results, fullgraph=True, dynamic=True)
    for rows in ([0, 1], [1, 0, 1]):
        batches = [[x.detach()[rows].requires_grad_() for x in batch] for batch in inputs]
        found, expected = (
            torch.autograd.grad([y.sin().sum() for y in call(batches)], list(chain(*batches)))
            for call in (compiled, results)
        )
        assert_close(found, expected)


def test_a_compiled_function_notices_another_topology_and_keeps_it(mesh):
    vertices, topology = mesh
    compiled = torch.compile(fft.vertex_normals, fullgraph=True, backend="aot_eager")
    for normals in (compiled, fft.vertex_normals):
        front, back = (normals(vertices, ff.Topology(topology.triangles[:, ::way], 16)) for way in (1, -1))
        gc.collect()
        assert_close(front, -back)
        assert_close(torch.autograd.grad(front.sum(), vertices), torch.autograd.grad(-back.sum(), vertices))


@each_case
@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_autocast_inputs_are_computed_in_float32(function, inputs, half):
    rounded = [x.detach().to(half).requires_grad_() for x in inputs]
    widened = [x.detach().float().requires_grad_() for x in rounded]
    with torch.autocast("cpu", half):
        result = function(*rounded)
    assert_close(result, function(*widened), rtol=0, atol=0)
    found = torch.autograd.grad(result.sin().sum(), rounded)
    assert_close(found, [part.to(half) for part in gradients(function, widened)])


@each_case
def test_an_overflowed_gradient_is_passed_on_for_a_loss_scaler_to_see(function, inputs):
    (found, *_) = torch.autograd.grad(function(*inputs).sum() * torch.inf, inputs)
    assert not found.isfinite().all()


@each_case
def test_an_empty_batch_gives_an_empty_result(function, inputs):
    assert function(*(x[:0] for x in inputs)).shape == (0, *function(*inputs).shape[1:])


@pytest.mark.parametrize("name", CASES)
def test_second_derivatives_are_right_or_refused(name):
    function, inputs = CASES[name]
    if name not in IN_THE_CORE:
        assert torch.autograd.gradgradcheck(function, inputs)
        return

    # Linear in the result, so that the cotangent itself needs no gradient.
    def total(*inputs):
        return function(*inputs).sum()

    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.functional.hessian(total, inputs)
    for inner, outer in product(range(len(inputs)), repeat=2):
        with pytest.raises(NotImplementedError, match="no second derivatives"):
            torch.func.jacrev(torch.func.grad(total, inner), outer)(*inputs)
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.hessian(total)(*inputs)


@pytest.mark.parametrize("border", ["zero", "edge"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_the_warp_is_numpys_and_passes_gradcheck(rng, interpolation, border):
    (prepared, source), image = small_warp(rng), rng.random((2, 6, 7, 2))
    options = {"interpolation": interpolation, "border": border}
    warp = partial(fft.warp, piecewise_affine=prepared, **options)
    np.testing.assert_array_equal(warp(torch.tensor(image), source), prepared(image, source, **options))
    assert torch.autograd.gradcheck(warp, tensors(image[0], source[0]))


@pytest.mark.parametrize("layout", ["grey", "last", "first", "first, stored last"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_warp_and_its_gradients_are_grid_samples(rng, dtype, layout):
    target = rng.uniform(-5, (305, 45), (30, 2))
    prepared = ff.PiecewiseAffine(target, (40, 300))
    planes = torch.tensor(rng.random((2, 1 if layout == "grey" else 3, 50, 280)), requires_grad=True)
    (source,) = tensors(target + rng.normal(0, 2, (2, 30, 2)))
    positions = torch.tensor(prepared.interpolate(np.eye(30))) @ source[:, None]
    grid = positions / torch.tensor([279, 49]) * 2 - 1
    expected = torch.nn.functional.grid_sample(planes, grid, align_corners=True) * torch.tensor(prepared.mask)

    image = planes.to(dtype)
    if layout == "grey":
        found = fft.warp(image[:, 0], source, prepared)[:, None]
    elif layout == "last":
        found = fft.warp(image.movedim(1, -1), source, prepared).movedim(-1, 1)
    else:
        stored = torch.contiguous_format if layout == "first" else torch.channels_last
        found = fft.warp(image.contiguous(memory_format=stored), source, prepared, channels_first=True)
        assert found.is_contiguous(memory_format=stored)
    assert found.dtype == dtype
    tolerance = 1e-4 if dtype == torch.float32 else 1e-9
    for ours, theirs in zip(
        *((y, *torch.autograd.grad(y.sin().sum(), (planes, source))) for y in (found, expected)), strict=True
    ):
        assert_close(ours.double(), theirs, atol=tolerance, rtol=tolerance)


def test_one_image_or_one_source_serves_a_batch(rng):
    (prepared, source), image = small_warp(rng), rng.random((2, 6, 7, 3))
    for shared in ((image[:1], source), (image, source[0])):
        expected = prepared(np.broadcast_to(shared[0], image.shape), shared[1])
        np.testing.assert_array_equal(fft.warp(*tensors(*shared), prepared).detach(), expected)
        assert torch.autograd.gradcheck(lambda *x: fft.warp(*x, prepared), tensors(*shared), fast_mode=True)


def test_a_bad_warp_is_named(rng):
    (prepared, source), image = small_warp(rng), torch.ones(2, 6, 7, 3)
    for arguments, message in [
        ((image.movedim(-1, 1), source, prepared), "pass channels_first=True"),
        ((image.byte(), source, prepared), "image must be a tensor of floats, not torch.uint8"),
        ((image, source[:, 1:], prepared), r"source must have shape \(..., 5, 2\)"),
        ((image, source[[0, 1, 0]], prepared), r"image \(2,\) and source \(3,\) do not broadcast"),
        ((image, source * np.nan, prepared), r"source\[0, 0, 0\] is nan"),
        ((image * np.nan, source, prepared), "image holds a NaN"),
        ((image, source, prepared.target), "must be a facefold.PiecewiseAffine"),
    ]:
        with pytest.raises(ValueError, match=message):
            fft.warp(*arguments)


def test_the_layer_decodes_in_its_inputs_type_and_on_its_device(rng):
    model = small_model(rng)
    coefficients, expression = tensors(rng.normal(size=(4, 1, 3)), rng.random((5, 2)))
    expected = model.decode(coefficients.detach(), expression.detach())
    layer, marks = fft.ShapeLayer(model), fft.ShapeLayer(model, landmarks=True)
    assert_close(layer(coefficients, expression), torch.tensor(expected))
    assert_close(marks(coefficients, expression), torch.tensor(model.landmark_points.locate(expected)))
    assert_close(layer(coefficients.float(), expression), torch.tensor(expected).float())
    assert layer(coefficients.to("meta")).is_meta
    assert marks.bfloat16()(coefficients.bfloat16()).dtype == torch.bfloat16
    assert not layer.state_dict()
    with pytest.raises(ValueError, match=r"coefficients must have shape \(..., 3\), not \(5, 2\)"):
        layer(expression)
    with pytest.raises(ValueError, match="no expressions"):
        fft.ShapeLayer(model.replace(expressions=None))(coefficients, expression)


@pytest.mark.parametrize("angle", [0, 1e-9, 0.0099, 0.0101, 1, np.pi - 1e-3])
def test_the_spheres_maps_are_numpys_and_smooth_at_any_angle(rng, angle):
    base, way = np.linalg.qr(rng.normal(size=(5, 2)))[0].T
    point, fractions = ff.sphere.exp(base, angle * way), np.array([0.25, 2])
    for name, arrays in [
        ("log", (base, point)),
        ("exp", (base, angle * way)),
        ("geodesic", (base, point, fractions)),
    ]:
        function, inputs = getattr(fft.sphere, name), tensors(*arrays)
        assert_close(function(*inputs), torch.tensor(getattr(ff.sphere, name)(*arrays)), atol=1e-12, rtol=0)
        assert torch.autograd.gradcheck(function, inputs)
        assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)
    pair = tensors(base, point)
    assert fft.sphere.distance(*pair).item() == pytest.approx(angle, abs=1e-14)
    assert all(part.isfinite().all() for part in gradients(fft.sphere.distance, pair))


def test_one_colour_image_is_shared_by_a_batch_of_points():
    image, points = torch.rand(12, 12, 3), torch.tensor([[1.0, 1], [10, 1], [5, 10]])
    mesh, sources = ff.PiecewiseAffine(points.numpy(), (12, 12)), torch.stack([points, points / 2])
    assert_close(
        fft.warp(image, sources, mesh), torch.stack([fft.warp(image, each, mesh) for each in sources])
    )

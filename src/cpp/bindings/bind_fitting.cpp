#include <pybind11/stl.h>

#include <vector>

#include "bindings/arrays.hpp"
#include "fitting/basis.hpp"
#include "fitting/points.hpp"
#include "fitting/step.hpp"

namespace facefold::fitting_bindings {
namespace {

template <typename T>
using Blocks = std::vector<Array<T>>;

// Every mode of some (modes, vertices, dimensions) arrays.
template <typename T>
std::vector<const T*> modes_of(const Blocks<T>& blocks, py::ssize_t vertices, py::ssize_t dimensions) {
    std::vector<const T*> modes;
    for (const auto& block : blocks) {
        require_shape(block, {any_length, vertices, dimensions});
        for (py::ssize_t i = 0; i < block.shape(0); ++i)
            modes.push_back(block.data() + i * vertices * dimensions);
    }
    return modes;
}

void require_indices(std::span<const std::int32_t> indices, py::ssize_t count) {
    if (std::ranges::any_of(indices, [&](std::int32_t index) { return index < 0 || index >= count; }))
        throw py::value_error("an index out of range reached the compiled core");
}

template <typename T>
void combine(const Array<T>& mean, const Blocks<T>& blocks, const Array<T>& weights, Array<T>& shape) {
    const auto base = input(mean, {any_length, any_length});
    const auto modes = modes_of(blocks, mean.shape(0), mean.shape(1));
    const auto factors = input(weights, {std::ssize(modes)});
    const auto sum = output(shape, {mean.shape(0), mean.shape(1)});
    const py::gil_scoped_release released;
    fitting::combine<T>(base, modes, factors, sum);
}

template <typename T>
void correlate(const Blocks<T>& blocks, const Array<T>& field, Array<double>& products) {
    const auto values = input(field, {any_length, any_length});
    const auto modes = modes_of(blocks, field.shape(0), field.shape(1));
    const auto sums = output(products, {std::ssize(modes)});
    const py::gil_scoped_release released;
    fitting::correlate<T>(modes, values, sums);
}

template <typename T>
void gather(const Blocks<T>& blocks, const Array<std::int32_t>& vertices, Array<T>& rows) {
    const py::ssize_t count = blocks.at(0).shape(1), dimensions = blocks[0].shape(2);
    const auto modes = modes_of(blocks, count, dimensions);
    const auto indices = input(vertices, {any_length});
    require_indices(indices, count);
    const auto gathered = output(rows, {vertices.size(), dimensions, std::ssize(modes)});
    const py::gil_scoped_release released;
    fitting::gather<T>(modes, static_cast<std::size_t>(dimensions), indices, gathered);
}

template <typename In, typename Out>
void transform(const Array<In>& points, const Array<double>& linear, const Array<double>& shift,
               Array<Out>& moved) {
    const py::ssize_t dimensions = shift.size() == 2 ? 2 : 3;
    const auto from = input(points, {any_length, dimensions});
    const auto matrix = input(linear, {dimensions, dimensions}), offset = input(shift, {dimensions});
    const auto to = output(moved, {points.shape(0), dimensions});
    const py::gil_scoped_release released;
    fitting::transform(from, matrix, offset, to);
}

template <typename T>
void angles_between(const Array<T>& first, const Array<double>& rotation, const Array<T>& second,
                    Array<T>& angles) {
    const auto a = input(first, {angles.size(), 3}), b = input(second, {angles.size(), 3});
    const auto turn = input(rotation, {3, 3});
    const auto found = output(angles, {any_length});
    const py::gil_scoped_release released;
    fitting::angles_between(a, turn, b, found);
}

double best_step(const Array<double>& gradient, const Array<double>& curvature, const Array<double>& position,
                 const Array<double>& lower, const Array<double>& upper, double radius, bool on_sphere,
                 Array<double>& step, Array<bool>& free) {
    const py::ssize_t size = gradient.size(), bounded = lower.size();
    if (position.size() + bounded != size) throw py::value_error("the region must cover every unknown");
    const fitting::Region region{input(position, {any_length}), radius, on_sphere, input(lower, {bounded}),
                                 input(upper, {bounded})};
    const auto slope = input(gradient, {size}), matrix = input(curvature, {size, size});
    const auto best = output(step, {size});
    const auto flags = output(free, {size});
    const py::gil_scoped_release released;
    return fitting::best_step(slope, matrix, region, best, flags);
}

void invert(const Array<double>& matrix, const Array<bool>& free, Array<double>& inverse) {
    const py::ssize_t size = free.size();
    const auto values = input(matrix, {size, size});
    const auto flags = input(free, {size});
    const auto result = output(inverse, {size, size});
    const py::gil_scoped_release released;
    fitting::invert(values, flags, result);
}

template <typename T>
void bind_kernels(py::module_& module) {
    module.def("combine", combine<T>, exact("mean"), exact("blocks"), exact("weights"), exact("shape"));
    module.def("correlate", correlate<T>, exact("blocks"), exact("field"), exact("products"));
    module.def("gather", gather<T>, exact("blocks"), exact("vertices"), exact("rows"));
    module.def("transform", transform<T, float>, exact("points"), exact("linear"), exact("shift"),
               exact("moved"));
    module.def("transform", transform<T, double>, exact("points"), exact("linear"), exact("shift"),
               exact("moved"));
    module.def("angles_between", angles_between<T>, exact("first"), exact("rotation"), exact("second"),
               exact("angles"));
}

}  // namespace

void bind(py::module_ module) {
    bind_kernels<float>(module);
    bind_kernels<double>(module);
    module.def("best_step", best_step, exact("gradient"), exact("curvature"), exact("position"),
               exact("lower"), exact("upper"), py::arg("radius"), py::arg("on_sphere"), exact("step"),
               exact("free"));
    module.def("invert", invert, exact("matrix"), exact("free"), exact("inverse"));
}

}  // namespace facefold::fitting_bindings

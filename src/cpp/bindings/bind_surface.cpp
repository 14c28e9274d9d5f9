#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "surface/plane_field.hpp"
#include "surface/surface.hpp"

namespace facefold::surface_bindings {
namespace {

using surface::Surface;

template <typename Real>
std::unique_ptr<Surface> build(const Array<Real>& vertices, const Array<std::int32_t>& triangles,
                               std::array<double, 3> centre, double size) {
    const auto points = input(vertices, {any_length, 3});
    const auto faces = input(triangles, {any_length, 3});
    const py::gil_scoped_release released;
    return std::make_unique<Surface>(points, faces, surface::Frame{{centre[0], centre[1], centre[2]}, size});
}

py::tuple closest(const Surface& self, const Array<double>& queries, double limit, double smoothing) {
    const auto rows = input(queries, {any_length, 3});
    const py::ssize_t count = queries.shape(0);
    Array<double> points({count, py::ssize_t{3}}), normals({count, py::ssize_t{3}}), distances(count);
    Array<bool> beyond_rim(count);
    const surface::Matches matches{output(points, {count, 3}), output(normals, {count, 3}),
                                   output(distances, {count}), output(beyond_rim, {count})};
    {
        const py::gil_scoped_release released;
        self.closest(rows, limit, smoothing, matches);
    }
    return py::make_tuple(points, normals, distances, beyond_rim);
}

py::tuple nearest(const Surface& self, const Array<double>& queries, double limit) {
    const auto rows = input(queries, {any_length, 3});
    Array<std::int32_t> items(queries.shape(0));
    Array<double> distances(queries.shape(0));
    const auto item_rows = output(items, {any_length});
    const auto distance_rows = output(distances, {any_length});
    {
        const py::gil_scoped_release released;
        self.nearest(rows, limit, item_rows, distance_rows);
    }
    return py::make_tuple(items, distances);
}

Array<bool> blocked(const Surface& self, const Array<double>& origins, const Array<double>& directions) {
    const auto starts = input(origins, {any_length, 3});
    const auto ways = input(directions, {origins.shape(0), 3});
    Array<bool> met(origins.shape(0));
    const auto rows = output(met, {any_length});
    {
        const py::gil_scoped_release released;
        self.blocked(starts, ways, rows);
    }
    return met;
}

py::tuple planes(const Surface& self, const Array<double>& queries, double radius) {
    const auto rows = input(queries, {any_length, 3});
    const py::ssize_t count = queries.shape(0);
    Array<double> centres({count, py::ssize_t{3}}), normals({count, py::ssize_t{3}});
    const auto centre_rows = output(centres, {count, 3}), normal_rows = output(normals, {count, 3});
    {
        const py::gil_scoped_release released;
        self.planes(rows, radius, centre_rows, normal_rows);
    }
    return py::make_tuple(centres, normals);
}

py::tuple try_poses(const Array<float>& field, const Array<float>& patches, const Array<float>& starts,
                    float tolerance) {
    const auto cells = input(field, {any_length, any_length, any_length, 4});
    if (cells.empty() || cells.size() > 1u << 30) throw py::value_error("the field is empty or too large");
    const auto side = [&](int axis) { return static_cast<int>(field.shape(axis)); };
    const surface::PlaneField table{cells, {side(0), side(1), side(2)}};
    const auto points = input(patches, {any_length, surface::patch_size, 3});
    const auto first_poses = input(starts, {any_length, 3, 4});
    const py::ssize_t p = patches.shape(0), s = starts.shape(0);
    Array<float> poses({p, s, py::ssize_t{3}, py::ssize_t{4}}), scores({p, s});
    const auto pose_rows = output(poses, {p, s, 3, 4}), score_rows = output(scores, {p, s});
    {
        const py::gil_scoped_release released;
        surface::try_poses(table, points, first_poses, tolerance, pose_rows, score_rows);
    }
    return py::make_tuple(poses, scores);
}

}  // namespace

void bind(py::module_ module) {
    py::class_<Surface>(module, "Surface", py::module_local())
        .def(py::init(&build<float>), exact("vertices"), exact("triangles"), py::arg("centre"),
             py::arg("size"))
        .def(py::init(&build<double>), exact("vertices"), exact("triangles"), py::arg("centre"),
             py::arg("size"))
        .def("closest", &closest, exact("queries"), py::arg("limit"), py::arg("smoothing"))
        .def("nearest", &nearest, exact("queries"), py::arg("limit"))
        .def("blocked", &blocked, exact("origins"), exact("directions"))
        .def("planes", &planes, exact("queries"), py::arg("radius"));
    module.attr("PATCH_SIZE") = surface::patch_size;
    module.def("try_poses", &try_poses, exact("field"), exact("patches"), exact("starts"),
               py::arg("tolerance"));
}

}  // namespace facefold::surface_bindings

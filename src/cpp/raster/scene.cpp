#include "raster/scene.hpp"

#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "raster/column_bounds.hpp"
#include "support/vector_lanes.hpp"

namespace facefold::raster {
namespace {

constexpr const char* behind_camera = "puts part of the mesh at or behind the camera, which looks along +z";
constexpr const char* far_off = "puts part of the mesh over 1e12 samples from the picture";
// Products of two coordinates must stay finite in float32.
constexpr double screen_limit = 1e12;
// A surface hides a point only from this share of the mesh's size in front of it.
constexpr double hiding_gap = 0.005;
// A vertex that is this many times as near as the mesh's centre is at the camera.
constexpr float greatest_weight = 1e6f;
constexpr std::size_t vertices_per_task = 1 << 15;

template <typename T>
double dot(const Vector& a, const T* b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

Vector centre_in_camera_frame(const Body& body, const View& view) {
    Vector centre;
    for (int axis = 0; axis < 3; ++axis)
        centre[axis] = view.scale * dot(view.rotation[axis], body.centre.data()) + view.translation[axis];
    return centre;
}

// From a body's frame to the grid. Depth is measured from the body's centre, so a distant camera costs no
// precision, and an orthographic view is the case of no convergence.
template <typename Real>
class Projection {
  public:
    Projection(const Body& body, const View& view, Grid grid) {
        const Vector centre = centre_in_camera_frame(body, view);
        const bool perspective = view.focal_length > 0;
        if (perspective && !(centre[2] > 0)) throw std::domain_error(behind_camera);
        const double size = view.scale * body.unit, zoom = perspective ? view.focal_length / centre[2] : 1;
        const int steps[] = {grid.across, grid.down};
        convergence_ = bounded(perspective ? size / centre[2] : 0);
        for (int axis = 0; axis < 3; ++axis)
            for (int column = 0; column < 3; ++column)
                rows_[axis][column] =
                    bounded(view.rotation[axis][column] * (axis < 2 ? steps[axis] * size * zoom : 1));
        for (int axis = 0; axis < 2; ++axis) {
            centre_[axis] = bounded(steps[axis] * centre[axis] * zoom);
            origin_[axis] = bounded(steps[axis] * (view.principal_point[axis] + grid.margin()));
        }
    }

    // Value is Real, or a vector of them.
    template <typename Value>
    ScreenVertex<Value> operator()(Value x, Value y, Value z) const {
        const auto along = [&](int axis) {
            return rows_[axis][0] * x + rows_[axis][1] * y + rows_[axis][2] * z;
        };
        const Value weight = Real(1) / (Real(1) + convergence_ * along(2));
        return {(along(0) + centre_[0]) * weight + origin_[0], (along(1) + centre_[1]) * weight + origin_[1],
                along(2) * weight, weight};
    }

  private:
    static Real bounded(double value) {
        if (!(std::abs(value) < screen_limit)) throw std::domain_error(far_off);
        return static_cast<Real>(value);
    }

    Real rows_[3][3], centre_[2], origin_[2], convergence_;
};

// It writes whole vectors, so `projected` needs room after the last.
FACEFOLD_FLATTEN void project_rows(const Projection<float> project, const float* vertices, std::size_t count,
                                   ScreenVertex<float>* projected) {
    for (std::size_t first = 0; first < count; first += lane_count<float>) {
        auto [x, y, z] = load_consecutive_rows(vertices, first, count - 1);
        auto place = project(x, y, z);
        scatter_records<float>({place.x, place.y, place.depth, place.weight}, [&](std::size_t lane) {
            return reinterpret_cast<float*>(projected + first + lane);
        });
    }
}

// Whether the triangle covers the point from clearly in front.
bool hides(const ScreenTriangle<double>& corners, const ScreenVertex<double>& point, double gap) {
    const auto areas = opposite_areas(corners, point.x, point.y);
    const auto [least, most] = std::minmax({areas[0], areas[1], areas[2]});
    if ((least < 0) == (most > 0)) return false;
    const auto shares = barycentric_coordinates(corners, areas);
    double depth = 0;
    for (int corner = 0; corner < 3; ++corner)
        depth += shares[corner] * corners[corner].depth / corners[corner].weight;
    return depth < point.depth / point.weight - gap;
}

}  // namespace

Scene::Scene(std::shared_ptr<const Body> body, const View& view, Size size, Grid grid)
    : body_(std::move(body)), view_(view), size_(size), grid_(grid) {
    const std::size_t count = body_->vertices().size() / 3;
    const Projection<float> project(*body_, view, grid);
    vertices_ = make_buffer<ScreenVertex<float>>(count + lane_count<float>);
    parallel_for(count, vertices_per_task, [&](std::size_t begin, std::size_t end) {
        project_rows(project, &body_->vertices()[3 * begin], end - begin, &vertices_[begin]);
    });
    const auto [low, high] =
        column_bounds<float, 4>({reinterpret_cast<const float*>(vertices_.get()), 4 * count});
    if (!(low[3] > 0 && high[3] < greatest_weight)) throw std::domain_error(behind_camera);
    if (!(std::max({-low[0], -low[1], high[0], high[1]}) < screen_limit)) throw std::domain_error(far_off);
    mesh_ = {{vertices_.get(), count}, body_->triangles(), low[2], high[2]};
}

TriangleMap<float> Scene::map() const {
    if (!labels_) throw std::logic_error("the scene has not been drawn");
    return {mesh_, labels_.get(), size_, grid_};
}

template <typename T>
void Scene::depths(T* out) const {
    const double centre = centre_in_camera_frame(*body_, view_)[2], size = view_.scale * body_->unit;
    const float* vertices = body_->vertices().data();
    map().compute(out, 1, std::numeric_limits<T>::infinity(), [&](const Fragment& found, T* pixel) {
        const double point[] = {found.mix(vertices, 3, 0), found.mix(vertices, 3, 1),
                                found.mix(vertices, 3, 2)};
        *pixel = static_cast<T>(centre + size * dot(view_.rotation[2], point));
    });
}

template <typename T>
void Scene::normals(T* out) const {
    const ShadingNormals& shading = body_->normals();
    map().compute(out, 3, T(0), [&](Fragment found, T* pixel) {
        found.corners = shading.rows() + (found.corners - mesh_.triangles.data());
        const float* table = shading.table();
        const Vector normal{found.mix(table, 3, 0), found.mix(table, 3, 1), found.mix(table, 3, 2)};
        const double length = std::sqrt(dot(normal, normal.data()));
        // A sliver may cover a pixel and still have too little area for a normal.
        if (!(length > 0)) {
            pixel[2] = 1;
            return;
        }
        const double scale = (found.faces_viewer ? 1 : -1) / length;
        for (int axis = 0; axis < 3; ++axis)
            pixel[axis] = static_cast<T>((axis ? -scale : scale) * dot(view_.rotation[axis], normal.data()));
    });
}

template <typename T>
void Scene::barycentric(T* out) const {
    map().compute(out, 3, T(0), [](const Fragment& found, T* pixel) {
        for (int corner = 0; corner < 3; ++corner) pixel[corner] = static_cast<T>(found.shares[corner]);
    });
}

template <typename T>
void Scene::interpolate(const T* values, std::size_t columns, T* out) const {
    map().interpolate(values, columns, out);
}

// Each point's own ray is tested, since a depth map is too coarse near a silhouette.
void Scene::find_visible(std::span<const double> points, bool* visible) const {
    struct Probe {
        ScreenVertex<double> place;
        bool* visible;
    };
    const Projection<double> project(*body_, view_, grid_);
    const auto is_within = [&](double place, int length) {
        return std::abs(place - grid_.margin() - (length - 1) / 2.0) <= length / 2.0;
    };
    std::vector<Probe> probes;
    for (std::size_t i = 0; i < points.size() / 3; ++i) {
        const auto at = [&](std::size_t axis) {
            return (points[3 * i + axis] - body_->centre[axis]) / body_->unit;
        };
        const ScreenVertex<double> place = project(at(0), at(1), at(2));
        visible[i] = place.weight > 0 && is_within(place.x / grid_.across, size_.width) &&
                     is_within(place.y / grid_.down, size_.height);
        if (visible[i]) probes.push_back({place, visible + i});
    }
    std::sort(probes.begin(), probes.end(),
              [](const Probe& a, const Probe& b) { return a.place.y < b.place.y; });

    const TriangleMap<float> triangles = map();
    const double gap = hiding_gap * 2 * std::max(body_->radius, body_->half_height) / body_->unit;
    for (std::size_t t = 0; t < mesh_.triangles.size() / 3; ++t) {
        const ScreenTriangle<double> corners = triangles.corners_of(t);
        const auto& [a, b, c] = corners;
        const double top = std::min({a.y, b.y, c.y}), bottom = std::max({a.y, b.y, c.y});
        const double left = std::min({a.x, b.x, c.x}), right = std::max({a.x, b.x, c.x});
        auto probe = std::partition_point(probes.begin(), probes.end(),
                                          [&](const Probe& p) { return p.place.y < top; });
        for (; probe != probes.end() && probe->place.y <= bottom; ++probe)
            if (probe->place.x >= left && probe->place.x <= right && hides(corners, probe->place, gap))
                *probe->visible = false;
    }
}

#define FACEFOLD_INSTANTIATE(T)                 \
    template void Scene::depths(T*) const;      \
    template void Scene::normals(T*) const;     \
    template void Scene::barycentric(T*) const; \
    template void Scene::interpolate(const T*, std::size_t, T*) const;
FACEFOLD_INSTANTIATE(float)
FACEFOLD_INSTANTIATE(double)
#undef FACEFOLD_INSTANTIATE

}  // namespace facefold::raster

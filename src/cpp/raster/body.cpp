#include "raster/body.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "normals/one_shot.hpp"
#include "raster/lanes.hpp"

namespace facefold::raster {
namespace {

template <typename Index>
void copy_indices(std::span<const Index> indices, std::size_t vertex_count, std::int32_t* copies) {
    using Bits = std::make_unsigned_t<Index>;
    const auto last = static_cast<Bits>(vertex_count - 1);
    Bits signs = 0;
    for (std::size_t i = 0; i < indices.size(); ++i) {
        const Index index = indices[i];
        copies[i] = static_cast<std::int32_t>(index);
        signs |= static_cast<Bits>(index) | (last - static_cast<Bits>(index));
    }
    if (static_cast<Index>(signs) < 0) throw std::domain_error("a vertex index is out of range");
}

template <typename Real>
void require_finite(std::span<const Real> values) {
    int faults = 0;
    for (const Real value : values) faults |= !(std::abs(value) <= Real(1e15));
    if (faults) throw std::domain_error("a vertex is not finite");
}

// A copy with each unused vertex moved on to a used one; empty if all are used.
template <typename Real>
std::vector<Real> without_strays(std::span<const Real> vertices, std::span<const std::int32_t> triangles) {
    if (triangles.empty()) return {};
    std::vector<std::uint8_t> flags(vertices.size() / 3);
    std::uint8_t* const used = flags.data();
    for (std::size_t i = 0; i < triangles.size(); i += 3) {
        const std::int32_t a = triangles[i], b = triangles[i + 1], c = triangles[i + 2];
        used[a] = used[b] = used[c] = 1;
    }
    if (!std::memchr(used, 0, flags.size())) return {};
    std::vector<Real> moved(vertices.begin(), vertices.end());
    for (std::size_t v = 0; v < flags.size(); ++v)
        if (!used[v]) std::copy_n(&vertices[3 * static_cast<std::size_t>(triangles[0])], 3, &moved[3 * v]);
    return moved;
}

float widest_about_y(std::span<const float> vertices) {
    constexpr std::size_t lanes = Batch<float>::size;
    const std::size_t count = vertices.size() / 3;
    Batch<float> widest(0);
    for (std::size_t v = 0; v < count; v += lanes) {
        const auto [x, y, z] = gather_records<float, 3>(
            [&](std::size_t lane) { return &vertices[3 * std::min(v + lane, count - 1)]; });
        widest = max(widest, fma(x, x, z * z));
    }
    return std::sqrt(reduce_max(widest));
}

}  // namespace

template <typename Real, typename Index>
Body::Body(std::span<const Real> vertices, std::span<const Index> triangles)
    : vertex_count_(vertices.size() / 3),
      index_count_(triangles.size()),
      vertices_(make_buffer<float>(vertices.size() + 1)),
      triangles_(make_buffer<std::int32_t>(index_count_)) {
    require_finite(vertices);
    copy_indices(triangles, vertex_count_, triangles_.get());
    const std::vector<Real> moved = without_strays(vertices, this->triangles());
    if (!moved.empty()) vertices = moved;

    const auto [low, high] = column_bounds<Real, 3>(vertices);
    Real middle[3], reach = Real(1e-30);
    for (int axis = 0; axis < 3; ++axis) {
        centre[axis] = middle[axis] = (low[axis] + high[axis]) / 2;
        reach = std::max(reach, (high[axis] - low[axis]) / 2);
    }
    // A power of two, so that scaling loses nothing.
    unit = std::ldexp(1.0, std::ilogb(reach) + 1);
    const auto per_unit = static_cast<Real>(1 / unit);
    float* const scaled = vertices_.get();
    for (std::size_t v = 0; v < vertex_count_; ++v)
        for (std::size_t axis = 0; axis < 3; ++axis)
            scaled[3 * v + axis] = static_cast<float>((vertices[3 * v + axis] - middle[axis]) * per_unit);
    scaled[vertices.size()] = 0;
    radius = unit * widest_about_y(this->vertices());
    half_height = (high[1] - low[1]) / 2;
}

const float* Body::normals() const {
    std::call_once(has_normals_, [this] {
        const std::size_t size = 3 * vertex_count_;
        normals_ = make_buffer<float>(size + 1);
        normals_[size] = 0;
        normals::vertex_normals(vertices(), triangles(), normals::Weighting::uniform,
                                std::span(normals_.get(), size));
    });
    return normals_.get();
}

template Body::Body(std::span<const float>, std::span<const std::int32_t>);
template Body::Body(std::span<const float>, std::span<const std::int64_t>);
template Body::Body(std::span<const double>, std::span<const std::int32_t>);
template Body::Body(std::span<const double>, std::span<const std::int64_t>);

}  // namespace facefold::raster

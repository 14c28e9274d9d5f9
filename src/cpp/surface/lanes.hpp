// Points in single precision: one at a time, or one in each lane of a vector register.
#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <array>
#include <xsimd/xsimd.hpp>

namespace facefold::surface {

using Point = Eigen::Vector3f;
using Lanes = xsimd::batch<float>;

// How many children a node has, and how many items a leaf.
inline constexpr std::size_t width = std::max<std::size_t>(8, Lanes::size);

struct PointLanes {
    Lanes x, y, z;

    static PointLanes all(const Point& point) { return {point.x(), point.y(), point.z()}; }
    PointLanes operator-(const PointLanes& other) const { return {x - other.x, y - other.y, z - other.z}; }
    PointLanes operator*(const Lanes& factor) const { return {x * factor, y * factor, z * factor}; }
    PointLanes operator*(const PointLanes& other) const { return {x * other.x, y * other.y, z * other.z}; }
};

inline PointLanes min(const PointLanes& a, const PointLanes& b) {
    return {xsimd::min(a.x, b.x), xsimd::min(a.y, b.y), xsimd::min(a.z, b.z)};
}

inline PointLanes max(const PointLanes& a, const PointLanes& b) {
    return {xsimd::max(a.x, b.x), xsimd::max(a.y, b.y), xsimd::max(a.z, b.z)};
}

inline PointLanes select(const Lanes::batch_bool_type& which, const PointLanes& a, const PointLanes& b) {
    return {xsimd::select(which, a.x, b.x), xsimd::select(which, a.y, b.y), xsimd::select(which, a.z, b.z)};
}

inline Lanes dot(const PointLanes& a, const PointLanes& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

inline PointLanes cross(const PointLanes& a, const PointLanes& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// `width` points, stored by coordinate.
struct Packet {
    std::array<float, width> x, y, z;

    Point get(std::size_t slot) const { return {x[slot], y[slot], z[slot]}; }
    void set(std::size_t slot, const Point& point) {
        x[slot] = point.x(), y[slot] = point.y(), z[slot] = point.z();
    }
    PointLanes load(std::size_t slot) const {
        return {Lanes::load_unaligned(&x[slot]), Lanes::load_unaligned(&y[slot]),
                Lanes::load_unaligned(&z[slot])};
    }
    void store(std::size_t slot, const PointLanes& points) {
        points.x.store_unaligned(&x[slot]), points.y.store_unaligned(&y[slot]),
            points.z.store_unaligned(&z[slot]);
    }
};

}  // namespace facefold::surface

// Points in single precision: one alone, one in each lane, or a tree node's worth in a packet.
#pragma once

#include <Eigen/Geometry>
#include <algorithm>
#include <array>

#include "support/vector_lanes.hpp"

namespace facefold::surface {

using Point = Eigen::Vector3f;
using Lanes = Batch<float>;
using PointLanes = VectorLanes<float>;

// How many children a node has, and how many items a leaf.
inline constexpr std::size_t width = std::max<std::size_t>(8, Lanes::size);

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
};

}  // namespace facefold::surface

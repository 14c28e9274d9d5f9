// Delaunay triangulation of a face's worth of points, by a sweep with edge flips.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace facefold::raster {

struct Triangulation {
    std::vector<std::int32_t> triangles;
    // False if points repeat, or four share an empty circle: other triangulations are then as good.
    bool is_unique;
};

// `points` are finite (x, y) pairs. The worst case takes time in the square of their number.
Triangulation triangulate(std::span<const double> points);

}  // namespace facefold::raster

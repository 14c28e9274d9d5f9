// The pixels that a flat mesh covers, as runs along each row. Every covered pixel is in exactly one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "raster/image.hpp"
#include "raster/screen_mesh.hpp"

namespace facefold::raster {

// It lasts until the next run begins.
struct Run {
    std::int32_t begin;
    std::int32_t triangle;  // -1 outside the mesh
};

class Coverage {
  public:
    // `points` are (x, y) pairs. Where triangles overlap, the later one wins.
    Coverage(std::span<const double> points, std::span<const std::int32_t> triangles, Size size);

    Size size() const { return size_; }
    std::span<const ScreenVertex<double>> points() const { return points_; }
    std::span<const std::int32_t> triangles() const { return triangles_; }

    // From column 0. One more run, outside the mesh and beginning at the row's end, follows in memory.
    std::span<const Run> row(int y) const;

    // Each pixel's triangle, or -1.
    void label(std::span<std::int32_t> labels) const;

    // Spreads `columns` values at each point over the pixels, with zeros outside the mesh.
    template <typename T>
    void interpolate(const T* values, std::size_t columns, T* out) const;

  private:
    struct Band {
        std::vector<Run> runs;
        std::vector<std::size_t> row_starts;
    };

    Size size_;
    std::vector<ScreenVertex<double>> points_;
    std::vector<std::int32_t> triangles_;
    int band_rows_;
    std::vector<Band> bands_;
};

}  // namespace facefold::raster

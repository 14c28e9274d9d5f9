// The scan converter: which triangle is in front at each point of a grid. It serves the warp and the
// renderer.
//
// Triangles are closed, and two that share an edge compute it from the same end with the same
// arithmetic, so no point falls between them. The nearest triangle owns a point, and of equally near
// ones the latest. That rule is a minimum over keys, so the order of drawing does not matter.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "raster/screen_mesh.hpp"

namespace facefold::raster {

// The grid is drawn in bands that fit a cache. Band b has `rows` rows from `b * pitch`, so bands may overlap.
struct Bands {
    int width, count, pitch, rows;
};

// One band's points. Each holds a key: a whole number whose high bits are depth and low bits a triangle.
class Canvas {
  public:
    // Keys that may be read beyond the end of a row.
    static constexpr int slack = 16;

    Canvas(const Bands& bands, std::uint32_t triangle_mask);

    int stride() const { return stride_; }
    double* row(int y) { return keys_.get() + static_cast<std::ptrdiff_t>(y) * stride_; }
    const double* row(int y) const { return keys_.get() + static_cast<std::ptrdiff_t>(y) * stride_; }

    // -1 where no triangle lies.
    std::int32_t triangle(double key) const {
        const auto code = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(key)) & triangle_mask_;
        return static_cast<std::int32_t>(triangle_mask_ - 1 - code);
    }

  private:
    int stride_;
    std::uint32_t triangle_mask_;
    std::unique_ptr<double[]> keys_;
};

template <typename Real>
class ScanConverter {
  public:
    // Sorts the triangles into bands. The mesh's arrays must outlive the converter.
    ScanConverter(const ScreenMesh<Real>& mesh, const Bands& bands);

    // Safe to call from many threads.
    Canvas draw(int band) const;

  private:
    // A stretch of the mesh's triangles, by band and then by height, so that lanes finish together.
    struct Bins {
        std::vector<std::size_t> starts;
        std::unique_ptr<std::int32_t[]> triangles;
    };

    Bins sort_into_bins(std::size_t begin, std::size_t end) const;

    ScreenMesh<Real> mesh_;
    Bands bands_;
    int triangle_bits_;
    std::vector<Bins> bins_;
};

}  // namespace facefold::raster

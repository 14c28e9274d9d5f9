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

#include "raster/bins.hpp"

namespace facefold::raster {

// One band's points. Each holds a key: a whole number whose high bits are depth and low bits a triangle.
class Canvas {
  public:
    // Keys that may be read beyond the end of a row.
    static constexpr int slack = 16;
    // Doubles from here to twice this are whole numbers, stored as such in their low bits.
    static constexpr double lowest_key = 0x1p52;

    Canvas(const Bands& bands, std::size_t triangle_count);

    // The step in a key from one depth to the next.
    double depth_unit() const { return triangle_mask_ + 1.0; }
    int stride() const { return stride_; }
    double* row(int y) { return keys_.get() + static_cast<std::ptrdiff_t>(y) * stride_; }
    const double* row(int y) const { return keys_.get() + static_cast<std::ptrdiff_t>(y) * stride_; }

    // -1 where no triangle lies.
    std::int32_t triangle(double key) const {
        const auto code = static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(key)) & triangle_mask_;
        return static_cast<std::int32_t>(triangle_mask_ - 1 - code);
    }

    // At every `step`-th key.
    void triangles(const double* keys, int step, int count, std::int32_t* found) const;

  private:
    int stride_;
    std::uint32_t triangle_mask_;
    Buffer<double> keys_;
};

template <typename Real>
class ScanConverter {
  public:
    // Sorts the triangles into bands. The mesh's arrays must outlive the converter.
    ScanConverter(const ScreenMesh<Real>& mesh, const Bands& bands);

    // Safe to call from many threads.
    Canvas draw(int band) const;

  private:
    ScreenMesh<Real> mesh_;
    Bands bands_;
    std::vector<Bins> bins_;  // of consecutive stretches of the triangles
};

}  // namespace facefold::raster

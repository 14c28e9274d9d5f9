// Paints spans of keys on to a canvas.
#pragma once

#include <cstring>
#include <limits>

#include "raster/scan_converter.hpp"
#include "raster/triangle_lanes.hpp"

namespace facefold::raster {

// Collects rows of spans, then paints those that hold a point. Painting each row as it came would cost a
// mispredicted branch.
template <typename Real>
class SpanPainter {
    using Keys = Batch<double>;
    static constexpr std::size_t lanes = Batch<Real>::size, capacity = 64;
    static constexpr int narrow = std::max<int>(Keys::size, 4), wide = 2 * narrow;

  public:
    // `top` is the grid's row at the canvas's first.
    SpanPainter(Canvas& canvas, Real top, bool staggered)
        : canvas_(canvas.row(0)),
          stride_(static_cast<Real>(canvas.stride())),
          top_(top),
          stagger_(staggered ? Real(0.5) : Real(0)),
          depth_unit_(canvas.depth_unit()) {
        // A key that rounding carried below the range would name any triangle; it is made to name none.
        std::fill_n(floors_, wide, Canvas::lowest_key + depth_unit_ - 1);
        std::fill_n(floors_ + wide, wide, std::numeric_limits<double>::infinity());
    }

    XSIMD_INLINE void add(const TriangleLanes<Real>& shapes, const std::int32_t* triangles) {
        const Batch<Real> stride(stride_), top(top_), stagger(stagger_);
        Batch<Real> shift = shift_of(shapes.first_row(), stagger);
        std::size_t size = size_;
        std::uint64_t present = present_;
        for (Batch<Real> y = shapes.first_row(); shapes.reach(y); y += Real(1), shift = stagger - shift) {
            const SpanLanes<Real> spans = shapes.row(y, shift);
            where(spans.present, fma(y - top, stride, spans.first)).store_aligned(starts_ + size);
            where(spans.present, spans.last - spans.first).store_aligned(steps_ + size);
            spans.depth.store_aligned(depths_ + size);
            shapes.depth_per_x().store_aligned(slopes_ + size);
            std::memcpy(triangles_ + size, triangles, lanes * sizeof *triangles);
            present |= spans.present.mask() << size;
            size += lanes;
            if (size == capacity) {
                paint_all(present);
                present = size = 0;
            }
        }
        size_ = size, present_ = present;
    }

    void finish() { paint_all(present_); }

  private:
    XSIMD_INLINE void paint_all(std::uint64_t present) {
        alignas(64) std::int32_t starts[capacity], steps[capacity];
        alignas(64) double keys[capacity], slopes[capacity];
        const double unit = depth_unit_, first_code = Canvas::lowest_key + unit - 2;
        std::int32_t longest = 0;
        for (std::size_t i = 0; i < capacity; ++i) {
            starts[i] = static_cast<std::int32_t>(starts_[i]);
            steps[i] = static_cast<std::int32_t>(steps_[i]);
            longest |= steps[i];
            keys[i] = static_cast<std::int32_t>(depths_[i]) * unit + (first_code - triangles_[i]);
            slopes[i] = static_cast<std::int32_t>(slopes_[i]) * unit;
        }
        double* const canvas = canvas_;
        const auto each_span = [&](const auto& paint) {
            for_each_set_bit(present, [&](int i) {
                paint(canvas + starts[i], steps[i],
                      fma(lane_numbers<double>(), Keys(slopes[i]), Keys(keys[i])), slopes[i]);
            });
        };
        if (longest < narrow)
            return each_span([&](double* points, int last, Keys first, double slope) {
                stroke<narrow>(points, last, first, slope);
            });
        each_span([&](double* points, int last, Keys first, double slope) {
            for (; last >= wide; last -= wide, points += wide, first += wide * slope)
                stroke<wide>(points, wide - 1, first, slope);
            stroke<wide>(points, last, first, slope);
        });
    }

    // Paints points 0 ... last, and rewrites the rest of the brush's width unchanged.
    template <int brush>
    XSIMD_INLINE void stroke(double* points, std::ptrdiff_t last, Keys keys, double slope) const {
        const double* floors = floors_ + wide - 1 - last;
        for (std::size_t at = 0; at < brush; at += Keys::size, keys += Keys::size * slope)
            min(Keys::load_unaligned(points + at), max(keys, Keys::load_unaligned(floors + at)))
                .store_unaligned(points + at);
    }

    double* const canvas_;
    const Real stride_, top_, stagger_;
    const double depth_unit_;
    std::size_t size_ = 0;
    std::uint64_t present_ = 0;
    alignas(64) double floors_[2 * wide];
    alignas(64) Real starts_[capacity] = {}, steps_[capacity] = {}, depths_[capacity] = {},
                     slopes_[capacity] = {};
    alignas(64) std::int32_t triangles_[capacity] = {};
};

}  // namespace facefold::raster

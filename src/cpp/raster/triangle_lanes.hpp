// The rows of several triangles, one triangle in each vector lane.
#pragma once

#include "support/lanes.hpp"

namespace facefold::raster {

// Rounding must not lose a point that lies on the mesh's outer border.
template <typename Real>
inline constexpr Real edge_tolerance = std::is_same_v<Real, float> ? Real(1e-4) : Real(1e-9);

template <typename Real>
struct CornerLanes {
    Batch<Real> x, y, depth;
};

// The grid points first ... last of one row, and the depth at the first.
template <typename Real>
struct SpanLanes {
    Batch<Real> first, last, depth;
    xsimd::batch_bool<Real> present;
};

// How far to the right each row's points lie, if odd rows are `stagger` to the right.
template <typename Real>
XSIMD_INLINE Batch<Real> shift_of(Batch<Real> row, Batch<Real> stagger) {
    return (row - Real(2) * floor(row * Real(0.5))) * stagger;
}

// The inclusive bounds of the points that are wanted; columns start at 0.
template <typename Real>
struct Window {
    Real top, bottom, right;
};

template <typename Real>
class TriangleLanes {
    using Lanes = Batch<Real>;

  public:
    TriangleLanes() = default;
    XSIMD_INLINE TriangleLanes(CornerLanes<Real> a, CornerLanes<Real> b, CornerLanes<Real> c,
                               const Window<Real>& window) {
        order(a, b), order(b, c), order(a, b);
        top_ = a, middle_x_ = b.x, middle_y_ = b.y, right_ = window.right;
        const Lanes upper_x = b.x - a.x, upper_y = b.y - a.y, long_x = c.x - a.x, long_y = c.y - a.y;
        upper_slope_ = slope(upper_x, upper_y);
        lower_slope_ = slope(c.x - b.x, c.y - b.y);
        long_slope_ = slope(long_x, long_y);

        const Lanes area = upper_x * long_y - long_x * upper_y;
        const auto has_area = abs(area) > thinnest * (abs(upper_x) + abs(long_x) + long_y);
        const Lanes per_area = Real(1) / select(has_area, area, Lanes(1));
        const Lanes upper_depth = b.depth - a.depth, long_depth = c.depth - a.depth;
        depth_per_x_ = (upper_depth * long_y - long_depth * upper_y) * per_area;
        depth_per_y_ = (long_depth * upper_x - upper_depth * long_x) * per_area;
        nearest_ = min(a.depth, min(b.depth, c.depth));
        farthest_ = max(a.depth, max(b.depth, c.depth));
        // A triangle that is steeper than this has no row of two points.
        step_ = max(min(depth_per_x_, farthest_ - nearest_), nearest_ - farthest_);

        first_row_ = ceil(max(a.y, Lanes(window.top)));
        bottom_ = select(has_area, min(c.y, Lanes(window.bottom)), Lanes(-1));
    }

    Lanes first_row() const { return first_row_; }
    Lanes depth_per_x() const { return step_; }
    XSIMD_INLINE bool reach(Lanes y) const { return any(y <= bottom_); }

    XSIMD_INLINE SpanLanes<Real> row(Lanes y, Lanes shift) const {
        const Lanes below_top = y - top_.y, below_middle = y - middle_y_;
        const Lanes on_long = fma(below_top, long_slope_, top_.x);
        const Lanes on_short = select(y < middle_y_, fma(below_top, upper_slope_, top_.x),
                                      fma(below_middle, lower_slope_, middle_x_));
        const Lanes first = ceil(max(min(on_long, on_short) - (edge_tolerance<Real> + shift), Lanes(0)));
        const Lanes last = floor(min(max(on_long, on_short) + (edge_tolerance<Real> - shift), right_));
        // A sliver's plane is ill-conditioned, so its depth is held within its corners'.
        const Lanes depth =
            fma(first + shift - top_.x, depth_per_x_, fma(below_top, depth_per_y_, top_.depth));
        return {first, last, min(max(depth, nearest_), farthest_), y <= bottom_ && first <= last};
    }

  private:
    static constexpr Real thinnest = Real(1e-10);

    static XSIMD_INLINE void order(CornerLanes<Real>& upper, CornerLanes<Real>& lower) {
        const auto swap = lower.y < upper.y;
        const CornerLanes<Real> was = upper;
        upper = {select(swap, lower.x, was.x), min(was.y, lower.y), select(swap, lower.depth, was.depth)};
        lower = {select(swap, was.x, lower.x), max(was.y, lower.y), select(swap, was.depth, lower.depth)};
    }

    static XSIMD_INLINE Lanes slope(Lanes across, Lanes down) {
        return across / max(down, Lanes(Real(1e-20)));
    }

    CornerLanes<Real> top_;
    Lanes middle_x_, middle_y_, upper_slope_, lower_slope_, long_slope_;
    Lanes depth_per_x_, depth_per_y_, step_, nearest_, farthest_;
    Lanes first_row_, bottom_, right_;
};

}  // namespace facefold::raster

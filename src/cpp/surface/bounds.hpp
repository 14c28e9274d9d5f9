// What encloses a piece of surface: a box, cut down to a slab. From afar a tilted piece's box looks much
// nearer than the piece is, and boxes alone would leave hundreds of a fine mesh's triangles to be tried.
#pragma once

#include <span>

#include "surface/packet.hpp"

namespace facefold::surface {

struct Bounds {
    Eigen::AlignedBox3f box;  // An empty one is infinitely far from everything.
    // The slab holds the points p with normal.dot(p - box.center()) from `bottom` to `top`.
    Point normal = Point::Zero();
    float bottom = 0, top = 0;
};

// Around up to three packets of points, with a slab across the given direction, which may be zero.
Bounds enclose(std::span<const Packet> packets, const Point& across);

Bounds enclose(std::span<const Bounds> parts);

// `width` bounds, stored by coordinate.
class BoundsPacket {
  public:
    void set(std::size_t slot, const Bounds& bounds) {
        low_.set(slot, bounds.box.min());
        high_.set(slot, bounds.box.max());
        normal_.set(slot, bounds.normal);
        // A box that reaches to a far outlier is placed less precisely than its near points are.
        const float rounding =
            bounds.box.isEmpty() ? 0 : 1e-6f * (bounds.box.min().norm() + bounds.box.max().norm());
        bottom_[slot] = bounds.bottom - rounding, top_[slot] = bounds.top + rounding;
        radius_[slot] = 0.50001f * bounds.box.diagonal().norm();
    }

    Lanes squared_gap_to_box(std::size_t slot, const PointLanes& point) const {
        const PointLanes outside = min(min(point - low_.load(slot), high_.load(slot) - point), {0, 0, 0});
        return dot(outside, outside);
    }

    // No enclosed point has a smaller squared distance than this.
    Lanes squared_gap(std::size_t slot, const PointLanes& point) const {
        const PointLanes low = low_.load(slot), diagonal = high_.load(slot) - low;
        const PointLanes offset = point - low - diagonal * 0.5f;
        const PointLanes normal = normal_.load(slot);
        const Lanes height = dot(offset, normal);
        const PointLanes aside = offset - normal * height;
        const Lanes over = xsimd::max(height - Lanes::load_unaligned(&top_[slot]), Lanes(0)) +
                           xsimd::max(Lanes::load_unaligned(&bottom_[slot]) - height, Lanes(0));
        const Lanes beside = xsimd::sqrt(dot(aside, aside)) - Lanes::load_unaligned(&radius_[slot]);
        const Lanes to_box = squared_gap_to_box(slot, point),
                    to_disc = over * over + where(beside > 0, beside * beside);
        return xsimd::select(to_disc > to_box, to_disc, to_box);
    }

    // When a ray enters the boxes, or `never`. `paces` are the reciprocals of its direction.
    Lanes entry(std::size_t slot, const PointLanes& start, const PointLanes& paces, float never) const {
        const PointLanes low = low_.load(slot), high = high_.load(slot);
        const PointLanes a = (low - start) * paces, b = (high - start) * paces, in = min(a, b),
                         out = max(a, b);
        const Lanes enters = xsimd::max(xsimd::max(in.x, in.y), xsimd::max(in.z, Lanes(0)));
        const Lanes leaves = xsimd::min(xsimd::min(out.x, out.y), out.z);
        return xsimd::select((enters <= leaves) & (low.x <= high.x), enters, Lanes(never));
    }

  private:
    Packet low_, high_, normal_;
    std::array<float, width> bottom_, top_, radius_;
};

}  // namespace facefold::surface

// A wide tree of bounding boxes over items in Morton order. It is quick to build, because a scan
// is searched only a few thousand times, and tests all of a node's children at once.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "surface/lanes.hpp"

namespace facefold::surface {

using Box = Eigen::AlignedBox3f;
// Up to `width` item numbers.
using Leaf = std::span<const std::uint32_t>;

class BoxTree {
  public:
    // `places` has a point of each item, and `bound` gives the box around a leaf's items.
    BoxTree(std::span<const Point> places, const std::function<Box(Leaf)>& bound);

    // Calls visit(leaf) on each leaf within the squared distance `reach`, nearer ones first. The
    // visitor may shorten `reach`.
    template <typename Visit>
    void search(const Point& query, const float& reach, Visit&& visit) const {
        const PointLanes point = PointLanes::all(query);
        const auto squared_gap = [&](const PointLanes& low, const PointLanes& high) {
            const PointLanes gap = max(max(low - point, point - high), {0, 0, 0});
            return dot(gap, gap);
        };
        descend(nodes_.front(), squared_gap, reach, visit);
    }

    // The same for the leaves that a ray enters before it has gone `reach` times its direction.
    template <typename Visit>
    void trace(const Point& origin, const Point& direction, const float& reach, Visit&& visit) const {
        const auto pace = [](float speed) { return 1 / (std::abs(speed) > 1e-20f ? speed : 1e-20f); };
        const PointLanes start = PointLanes::all(origin), paces = PointLanes::all(direction.unaryExpr(pace));
        const auto entry = [&](const PointLanes& low, const PointLanes& high) {
            const PointLanes a = (low - start) * paces, b = (high - start) * paces, in = min(a, b),
                             out = max(a, b);
            const Lanes enters = xsimd::max(xsimd::max(in.x, in.y), xsimd::max(in.z, Lanes(0)));
            const Lanes leaves = xsimd::min(xsimd::min(out.x, out.y), out.z);
            return xsimd::select((enters <= leaves) & (low.x <= high.x), enters, Lanes(reach));
        };
        descend(nodes_.front(), entry, reach, visit);
    }

  private:
    struct Node {
        Packet low, high;
        // A leaf is `count` items of the order from `first`; with a count of 0, `first` is a node.
        std::array<std::uint32_t, width> first;
        std::array<std::uint8_t, width> count;
    };
    class Builder;

    template <typename Gap, typename Visit>
    void descend(const Node& node, const Gap& gap_to, const float& reach, Visit& visit) const {
        std::array<float, width> gaps;
        std::uint64_t open = 0;
        for (std::size_t slot = 0; slot < width; slot += Lanes::size) {
            const Lanes gap = gap_to(node.low.load(slot), node.high.load(slot));
            gap.store_unaligned(&gaps[slot]);
            open |= (gap < reach).mask() << slot;
        }
        while (open) {
            int nearest = std::countr_zero(open);
            for (auto rest = open & (open - 1); rest; rest &= rest - 1) {
                const int slot = std::countr_zero(rest);
                nearest = gaps[slot] < gaps[nearest] ? slot : nearest;
            }
            if (gaps[nearest] >= reach) return;
            open ^= std::uint64_t{1} << nearest;
            if (node.count[nearest])
                visit(Leaf(&order_[node.first[nearest]], node.count[nearest]));
            else
                descend(nodes_[node.first[nearest]], gap_to, reach, visit);
        }
    }

    std::vector<Node> nodes_;
    std::vector<std::uint32_t> order_;
};

}  // namespace facefold::surface

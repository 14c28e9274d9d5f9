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
        descend(nodes_.front(), PointLanes::all(query), reach, visit);
    }

  private:
    struct Node {
        Packet low, high;
        // A leaf is `count` items of the order from `first`; with a count of 0, `first` is a node.
        std::array<std::uint32_t, width> first;
        std::array<std::uint8_t, width> count;
    };
    class Builder;

    template <typename Visit>
    void descend(const Node& node, const PointLanes& query, const float& reach, Visit& visit) const {
        std::array<float, width> gaps;
        std::uint64_t open = 0;
        for (std::size_t slot = 0; slot < width; slot += Lanes::size) {
            const PointLanes below = node.low.load(slot) - query, above = query - node.high.load(slot);
            const auto outside = [](Lanes a, Lanes b) { return xsimd::max(xsimd::max(a, b), Lanes(0)); };
            const PointLanes gap{outside(below.x, above.x), outside(below.y, above.y),
                                 outside(below.z, above.z)};
            const Lanes squared = dot(gap, gap);
            squared.store_unaligned(&gaps[slot]);
            open |= (squared < reach).mask() << slot;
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
                descend(nodes_[node.first[nearest]], query, reach, visit);
        }
    }

    std::vector<Node> nodes_;
    std::vector<std::uint32_t> order_;
};

}  // namespace facefold::surface

// A wide tree of bounding boxes over items in Morton order. It is quick to build, because a scan
// is searched only a few thousand times, and tests all of a node's children at once.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "surface/bounds.hpp"

namespace facefold::surface {

// Up to `width` items, which stand in the tree's order from `first`.
struct Leaf {
    std::size_t first;
    std::span<const std::uint32_t> items;
};

class BoxTree {
  public:
    // `places` has a point of each item, and `bound` encloses a leaf's items.
    BoxTree(std::span<const Point> places, const std::function<Bounds(Leaf)>& bound);

    // Calls visit(leaf) on each leaf within the squared distance `reach`, nearer ones first. The
    // visitor may shorten `reach`.
    template <typename Visit>
    void search(const Point& query, const float& reach, Visit&& visit) const {
        const PointLanes point = PointLanes::all(query);
        const auto squared_gap = [&](const BoundsPacket& bounds, std::size_t slot) {
            return bounds.squared_gap(slot, point);
        };
        descend(nodes_.front(), squared_gap, reach, visit);
    }

    // For a reach that stays as it is, so that order does not matter.
    template <typename Visit>
    void visit_within(const Point& query, float reach, Visit&& visit) const {
        sweep(nodes_.front(), PointLanes::all(query), reach, visit);
    }

    // As `search`, for the leaves that a ray enters before it has gone `reach` times its direction.
    template <typename Visit>
    void trace(const Point& origin, const Point& direction, const float& reach, Visit&& visit) const {
        const auto pace = [](float speed) { return 1 / (std::abs(speed) > 1e-20f ? speed : 1e-20f); };
        const PointLanes start = PointLanes::all(origin), paces = PointLanes::all(direction.unaryExpr(pace));
        const auto entry = [&](const BoundsPacket& bounds, std::size_t slot) {
            return bounds.entry(slot, start, paces, reach);
        };
        descend(nodes_.front(), entry, reach, visit);
    }

  private:
    struct Node {
        BoundsPacket bounds;
        // A leaf is `count` items of the order from `first`; with a count of 0, `first` is a node.
        std::array<std::uint32_t, width> first;
        std::array<std::uint8_t, width> count;
    };
    class Builder;

    Leaf leaf(const Node& node, int slot) const {
        return {node.first[slot], {&order_[node.first[slot]], node.count[slot]}};
    }

    template <typename Visit>
    FACEFOLD_FLATTEN void sweep(const Node& node, const PointLanes& query, float reach, Visit& visit) const {
        std::uint64_t open = 0;
        for (std::size_t slot = 0; slot < width; slot += Lanes::size)
            open |= (node.bounds.squared_gap_to_box(slot, query) < reach).mask() << slot;
        for (; open; open &= open - 1) {
            const int slot = std::countr_zero(open);
            if (node.count[slot])
                visit(leaf(node, slot));
            else
                sweep(nodes_[node.first[slot]], query, reach, visit);
        }
    }

    template <typename Gap, typename Visit>
    FACEFOLD_FLATTEN void descend(const Node& node, const Gap& gap_to, const float& reach,
                                  Visit& visit) const {
        std::array<float, width> gaps;
        std::uint64_t open = 0;
        for (std::size_t slot = 0; slot < width; slot += Lanes::size) {
            const Lanes gap = gap_to(node.bounds, slot);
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
                visit(leaf(node, nearest));
            else
                descend(nodes_[node.first[nearest]], gap_to, reach, visit);
        }
    }

    std::vector<Node> nodes_;
    std::vector<std::uint32_t> order_;
};

}  // namespace facefold::surface

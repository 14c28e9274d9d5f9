#include "surface/box_tree.hpp"

#include <numeric>

namespace facefold::surface {
namespace {

constexpr int bits_per_axis = 10;
constexpr std::uint32_t cells_per_axis = 1 << bits_per_axis;

// Puts two zeros between neighbouring bits.
constexpr std::uint32_t spread(std::uint32_t bits) {
    bits = (bits | bits << 16) & 0x030000ff;
    bits = (bits | bits << 8) & 0x0300f00f;
    bits = (bits | bits << 4) & 0x030c30c3;
    return (bits | bits << 2) & 0x09249249;
}

struct Keyed {
    std::uint32_t code, item;
};

void sort_by_code(std::span<Keyed> keys) {
    if (keys.size() < cells_per_axis) {
        std::ranges::stable_sort(keys, {}, &Keyed::code);
        return;
    }
    std::vector<Keyed> spare(keys.begin(), keys.end());
    std::span<Keyed> from = spare, to = keys;
    for (int shift = 0; shift < 3 * bits_per_axis; shift += bits_per_axis, std::swap(from, to)) {
        const auto digit = [shift](Keyed key) { return (key.code >> shift) % cells_per_axis; };
        std::array<std::uint32_t, cells_per_axis> next{};
        for (const Keyed key : from) ++next[digit(key)];
        std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
        for (const Keyed key : from) to[next[digit(key)]++] = key;
    }
}

}  // namespace

class BoxTree::Builder {
  public:
    Builder(BoxTree& tree, std::span<const Point> places, const std::function<Bounds(Leaf)>& bound)
        : tree_(tree), places_(places), bound_(bound), keys_(places.size()) {
        for (std::uint32_t item = 0; item < keys_.size(); ++item) keys_[item] = {0, item};
    }

    void build() { add_node(keys_); }

  private:
    using Run = std::span<Keyed>;

    Bounds add_node(Run run) {
        std::array<Run, width> parts{run};
        std::size_t used = 1;
        for (; used < width; ++used) {
            Run& largest = *std::ranges::max_element(parts, {}, &Run::size);
            if (largest.size() <= width) break;
            const std::size_t cut = split(largest);
            parts[used] = largest.subspan(cut);
            largest = largest.first(cut);
        }

        const std::size_t index = tree_.nodes_.size();
        tree_.nodes_.emplace_back();
        Node node{};
        std::array<Bounds, width> bounds;
        for (std::size_t slot = 0; slot < width; ++slot) {
            const Run part = parts[slot];
            if (part.size() > width) {
                node.first[slot] = static_cast<std::uint32_t>(tree_.nodes_.size());
                bounds[slot] = add_node(part);
            } else if (!part.empty()) {
                node.first[slot] = static_cast<std::uint32_t>(tree_.order_.size());
                node.count[slot] = static_cast<std::uint8_t>(part.size());
                for (const Keyed key : part) tree_.order_.push_back(key.item);
                bounds[slot] = bound_({node.first[slot], std::span(tree_.order_).last(part.size())});
            }
            node.bounds.set(slot, bounds[slot]);
        }
        tree_.nodes_[index] = node;
        return enclose(std::span(bounds).first(parts[0].empty() ? 0 : used));
    }

    // Where the highest bit that differs within the run changes.
    std::size_t split(Run run) {
        // A run within one cell gets a grid of its own, so a far outlier costs no resolution.
        if (run.front().code == run.back().code) encode(run);
        const std::uint32_t bit = std::bit_floor(run.front().code ^ run.back().code);
        if (!bit) return run.size() / 2;
        return std::ranges::partition_point(run, [bit](Keyed key) { return !(key.code & bit); }) -
               run.begin();
    }

    void encode(Run run) {
        Eigen::AlignedBox3f box;
        for (const Keyed key : run) box.extend(places_[key.item]);
        const float side = box.sizes().maxCoeff();
        if (side < 1e-30f) return;
        const float scale = (cells_per_axis - 1) / side;
        for (Keyed& key : run) {
            const Eigen::Vector3i cell = ((places_[key.item] - box.min()) * scale).cast<int>();
            key.code = spread(cell.x()) | spread(cell.y()) << 1 | spread(cell.z()) << 2;
        }
        sort_by_code(run);
    }

    BoxTree& tree_;
    std::span<const Point> places_;
    const std::function<Bounds(Leaf)>& bound_;
    std::vector<Keyed> keys_;
};

BoxTree::BoxTree(std::span<const Point> places, const std::function<Bounds(Leaf)>& bound) {
    order_.reserve(places.size());
    nodes_.reserve(places.size() / (2 * width) + 1);
    Builder(*this, places, bound).build();
}

}  // namespace facefold::surface

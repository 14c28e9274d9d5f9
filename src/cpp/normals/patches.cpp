#include "normals/patches.hpp"

#include <algorithm>

#include "normals/links.hpp"

namespace facefold::normals {
namespace {

using Index = std::uint32_t;

class Cutter {
  public:
    Cutter(std::span<const std::int32_t> triangles, std::size_t vertex_count)
        : links_(triangles, vertex_count), owned_(vertex_count), places_(vertex_count, absent) {}

    // Up to a patch's worth of the vertices that are left, found breadth first.
    std::vector<Index> grow() {
        std::vector<Index> vertices;
        const auto claim = [&](Index vertex) {
            if (owned_[vertex] || vertices.size() == Patch::capacity) return;
            owned_[vertex] = true;
            vertices.push_back(vertex);
        };
        for (std::size_t next = 0; vertices.size() < Patch::capacity && seed_ < owned_.size(); ++seed_) {
            for (claim(seed_); next < vertices.size(); ++next)
                for (const Link& link : links_.of(vertices[next])) claim(link.from);
        }
        std::ranges::sort(vertices);
        return vertices;
    }

    Patch surround(std::vector<Index> own) {
        Patch patch{own.size(), std::move(own), {}};
        for (Index place = 0; place < patch.own_count; ++place) places_[patch.vertices[place]] = place;
        const auto place_of = [&](Index vertex) {
            if (places_[vertex] == absent) {
                places_[vertex] = static_cast<Index>(patch.vertices.size());
                patch.vertices.push_back(vertex);
            }
            return places_[vertex];
        };
        // A triangle is listed at its earliest vertex.
        for (Index place = 0; place < patch.own_count; ++place)
            for (const Link& link : links_.of(patch.vertices[place]))
                if (const Index from = place_of(link.from), to = place_of(link.to);
                    from > place && to > place)
                    patch.triangles.push_back({place, from, to});
        for (const Index vertex : patch.vertices) places_[vertex] = absent;
        return patch;
    }

  private:
    static constexpr Index absent = -1;

    Links links_;
    std::vector<bool> owned_;
    std::vector<Index> places_;
    Index seed_ = 0;
};

}  // namespace

Patches::Patches(std::span<const std::int32_t> triangles, std::size_t vertex_count)
    : vertex_count_(vertex_count) {
    Cutter cutter(triangles, vertex_count);
    for (auto own = cutter.grow(); !own.empty(); own = cutter.grow())
        list_.push_back(cutter.surround(std::move(own)));
}

}  // namespace facefold::normals

// The triangles at each vertex.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

namespace facefold::normals {

// A triangle's far edge, seen from one of its vertices.
struct Link {
    std::uint32_t from, to;
    auto operator<=>(const Link&) const = default;
};

class Links {
  public:
    // Three indices a triangle. Throws std::out_of_range unless they are all under vertex_count.
    Links(std::span<const std::int32_t> triangles, std::size_t vertex_count);

    std::span<Link> of(std::size_t vertex) {
        return {links_.data() + starts_[vertex], links_.data() + starts_[vertex + 1]};
    }

  private:
    std::vector<std::uint32_t> starts_;
    std::vector<Link> links_;
};

}  // namespace facefold::normals

// A mesh cut into compact pieces, each of which can find its own normals within the cache.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace facefold::normals {

struct Patch {
    static constexpr std::size_t capacity = 512;

    // Every vertex of the mesh is one patch's own. Those come first, and then their other neighbours.
    std::size_t own_count;
    std::vector<std::uint32_t> vertices;
    // Every triangle at one of its own vertices, as places in `vertices`.
    std::vector<std::array<std::uint32_t, 3>> triangles;
};

class Patches {
  public:
    // Three indices a triangle. Throws std::out_of_range unless they are all under vertex_count.
    Patches(std::span<const std::int32_t> triangles, std::size_t vertex_count);

    std::size_t vertex_count() const { return vertex_count_; }
    const std::vector<Patch>& list() const { return list_; }

  private:
    std::size_t vertex_count_;
    std::vector<Patch> list_;
};

}  // namespace facefold::normals

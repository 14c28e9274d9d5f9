// A mesh's connectivity, laid out so that each lane of a register walks round one vertex.
//
// A vertex's *ring* is a cyclic list of its neighbours in which each consecutive pair makes one of
// its triangles. Where the fan of triangles is open or broken, the vertex itself is in the list: a
// pair that holds it has no area and adds nothing, so the kernels need no special cases. Each
// vertex gathers its own result, so threads share no sums and the order of addition is fixed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace facefold::normals {

// As many vertices as a register has floats, with rings padded to one length.
struct Group {
    std::size_t start;     // in the window's offsets: the vertices, then each step of their rings
    std::uint32_t steps;   // at least one
    bool has_last_vertex;  // among the vertices or in their rings
};

// Consecutive vertices, few enough to stay in the first-level cache, in groups by rising length of ring.
// Spare lanes hold the first vertex with an empty ring, and so have no normal.
struct Window {
    static constexpr std::size_t capacity = 512;

    std::size_t first_vertex;
    std::vector<std::uint16_t> places;  // of each vertex among the groups' lanes
    std::vector<Group> groups;
    std::vector<std::uint32_t> offsets;  // three times each vertex index
};

class Fans {
  public:
    // Three indices a triangle. Throws std::out_of_range unless they are all under vertex_count.
    Fans(std::span<const std::int32_t> triangles, std::size_t vertex_count);

    std::size_t vertex_count() const { return vertex_count_; }
    const std::vector<Window>& windows() const { return windows_; }

  private:
    std::size_t vertex_count_;
    std::vector<Window> windows_;
};

}  // namespace facefold::normals

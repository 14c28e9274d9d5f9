#include "normals/links.hpp"

#include <numeric>
#include <stdexcept>

namespace facefold::normals {

Links::Links(std::span<const std::int32_t> triangles, std::size_t vertex_count)
    : starts_(vertex_count + 1), links_(triangles.size()) {
    // Read twice, so copied: another thread could change the caller's array in between.
    const std::vector<std::uint32_t> corners(triangles.begin(), triangles.end());
    for (const auto vertex : corners) {
        if (vertex >= vertex_count) throw std::out_of_range("a triangle's index is out of range");
        ++starts_[vertex];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::size_t at = 0; at < corners.size(); at += 3) {
        const auto a = corners[at], b = corners[at + 1], c = corners[at + 2];
        links_[--starts_[a]] = {b, c};
        links_[--starts_[b]] = {c, a};
        links_[--starts_[c]] = {a, b};
    }
}

}  // namespace facefold::normals

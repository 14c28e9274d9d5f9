// Vertex normals straight from a list of triangles, for connectivity that is used once.
#pragma once

#include <span>

#include "normals/weighting.hpp"

namespace facefold::normals {

// As the prepared vertex_normals, to rounding. Index is std::int32_t or std::int64_t, three a triangle.
// Throws std::domain_error for an index out of range or a vertex that is not finite.
template <typename T, typename Index>
void vertex_normals(std::span<const T> vertices, std::span<const Index> triangles, Weighting weighting,
                    std::span<T> normals);

}  // namespace facefold::normals

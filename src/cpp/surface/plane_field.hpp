// Trying very many poses of small patches against a surface that is tabulated on a grid.
#pragma once

#include <array>
#include <span>

namespace facefold::surface {

// Cell (i, j, k) is centred on the point (i, j, k) and holds the nearest tangent plane (a, b, c, d),
// so that ax + by + cz + d is a signed distance. A cell far from the surface holds (0, 0, 0, far).
struct PlaneField {
    std::span<const float> planes;  // (*shape, 4)
    std::array<int, 3> shape;
};

// The points that a patch has.
inline constexpr std::size_t patch_size = 48;

// For each patch and start, takes rigid point-to-plane steps and scores the pose reached, from 0 to
// 1, by how many points lie within `tolerance` of the surface.
//   patches (p, patch_size, 3), about the origin; starts (s, 3, 4), as [scale * rotation | translation]
//   poses (p, s, 3, 4); scores (p, s)
void try_poses(const PlaneField& field, std::span<const float> patches, std::span<const float> starts,
               float tolerance, std::span<float> poses, std::span<float> scores);

}  // namespace facefold::surface

// Triangles against a point or a ray at the origin, a triangle in each lane.
#pragma once

#include "surface/packet.hpp"

namespace facefold::surface {

// A triangle whose angle has a smaller squared sine has no plane that single precision can find.
inline constexpr float sliver = 1e-9f;

// The point nearest to the origin on the segment from `start` to `start + edge`.
inline PointLanes nearest_on_segment(const PointLanes& start, const PointLanes& edge) {
    const Lanes back = dot(start, edge) / xsimd::max(dot(edge, edge), Lanes(1e-30f));
    return start - edge * xsimd::clip(back, Lanes(-1), Lanes(0));
}

// The point nearest to the origin on the triangle abc, which may have no area.
inline PointLanes nearest_on_triangle(const PointLanes& a, const PointLanes& b, const PointLanes& c) {
    const PointLanes ab = b - a, bc = c - b, ca = a - c, normal = cross(ab, bc);
    const Lanes area = dot(normal, normal);
    const auto within = [&](const PointLanes& start, const PointLanes& edge) {
        return dot(cross(start, edge), normal) >= Lanes(0);
    };
    const auto nearer = [](const PointLanes& p, const PointLanes& q) {
        return select(dot(p, p) < dot(q, q), p, q);
    };
    const auto inside =
        within(a, ab) & within(b, bc) & within(c, ca) & (area > sliver * dot(ab, ab) * dot(bc, bc));
    const PointLanes on_edge =
        nearer(nearer(nearest_on_segment(a, ab), nearest_on_segment(b, bc)), nearest_on_segment(c, ca));
    return select(inside, normal * (dot(a, normal) / area), on_edge);
}

// Whether the ray from the origin meets the triangle abc, on either side.
inline Mask<float> is_hit(const PointLanes& direction, const PointLanes& a, const PointLanes& b,
                          const PointLanes& c) {
    // Products of edges, not of corners, keep their precision on a small and distant triangle.
    const PointLanes ab = b - a, bc = c - b, ca = a - c;
    const Lanes side = xsimd::sign(dot(cross(ab, bc), a));
    const auto within = [&](const PointLanes& wall) { return dot(wall, direction) * side >= Lanes(0); };
    return within(cross(a, ab)) & within(cross(b, bc)) & within(cross(c, ca)) & (side != Lanes(0));
}

}  // namespace facefold::surface

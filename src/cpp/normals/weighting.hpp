// The three ways to average triangle normals at a vertex.
#pragma once

#include <type_traits>

namespace facefold::normals {

// What each triangle's unit normal counts for at a vertex: one, its area, or its angle there.
enum class Weighting { uniform, area, angle };

// Calls body(constant) with the weighting as a compile-time constant.
template <typename Body>
auto with_constant(Weighting weighting, Body&& body) {
    using enum Weighting;
    if (weighting == uniform) return body(std::integral_constant<Weighting, uniform>{});
    if (weighting == area) return body(std::integral_constant<Weighting, area>{});
    return body(std::integral_constant<Weighting, angle>{});
}

}  // namespace facefold::normals

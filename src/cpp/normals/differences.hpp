// The normal error's gradient by a linear model's coefficients, by forward differences.
#pragma once

#include "normals/error.hpp"
#include "normals/patches.hpp"

namespace facefold::normals {

// The shapes `vertices + step * mode`. They are never built.
template <typename T>
struct Nudges {
    const Patches& patches;
    std::span<const T> vertices, modes;
    double step;
};

// For each mode, (error(vertices + step * mode) - error(vertices)) / step.
template <typename T>
void finite_differences(const Nudges<T>& nudges, Weighting weighting, const Target<T>& target,
                        std::span<double> slopes);

}  // namespace facefold::normals

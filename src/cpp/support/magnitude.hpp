// The limit on input values, within which squares and their sums stay finite in float32.
#pragma once

#include <span>

namespace facefold {

inline constexpr double max_magnitude = 1e15;

// False if any value is NaN or is larger in size than the limit.
template <typename Real>
bool all_within(std::span<const Real> values);

}  // namespace facefold

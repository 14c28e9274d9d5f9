// The limit on input values, within which squares and their sums stay finite in float32.
#pragma once

#include <cmath>
#include <span>

namespace facefold {

// MAX_MAGNITUDE in _checks.py.
inline constexpr double max_magnitude = 1e15;

// False if any value is NaN or is larger in size than the limit.
template <typename Real>
bool all_within(std::span<const Real> values, Real limit = Real(max_magnitude)) {
    // With no early exit, compilers vectorise it.
    int faults = 0;
    for (const Real value : values) faults |= !(std::abs(value) <= limit);
    return !faults;
}

}  // namespace facefold

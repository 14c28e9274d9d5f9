#include "support/magnitude.hpp"

#include <cmath>

namespace facefold {

template <typename Real>
bool all_within(std::span<const Real> values) {
    // With no early exit, compilers vectorise it.
    int faults = 0;
    for (const Real value : values) faults |= !(std::abs(value) <= Real(max_magnitude));
    return !faults;
}

template bool all_within(std::span<const float>);
template bool all_within(std::span<const double>);

}  // namespace facefold

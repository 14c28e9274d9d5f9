// An angle in each lane, from its sine and cosine.
#pragma once

#include <array>
#include <limits>
#include <numbers>

#include "support/lanes.hpp"

namespace facefold {

// (atan(r) - r) / r^3 as a polynomial in r^2, highest power first, interpolated at the Chebyshev
// nodes of |r| <= tan(pi / 8). The arctangent that it gives is good to one rounding error of T.
template <typename T>
constexpr auto arctangent_series() {
    if constexpr (sizeof(T) == 4) {
        return std::array{0.08520492f, -0.14024143f, 0.19991238f, -0.33333287f};
    } else {
        return std::array{0.0227505269933632,   -0.04483334622272989, 0.05736332165907671,
                          -0.06649613695291674, 0.0769105515839315,   -0.09090852557176049,
                          0.11111109636534361,  -0.1428571426609662,  0.19999999999898407,
                          -0.3333333333333325};
    }
}

// atan2(sine, cosine) for a sine that is not negative, and zero if both are zero. It takes one
// division, where xsimd::atan2 takes three.
template <typename T>
Batch<T> angle_from(Batch<T> sine, Batch<T> cosine) {
    constexpr T pi = std::numbers::pi_v<T>, tan_eighth = std::numbers::sqrt2_v<T> - 1;
    constexpr auto series = arctangent_series<T>();
    const auto run = xsimd::abs(cosine), low = xsimd::min(sine, run), high = xsimd::max(sine, run);
    const auto diagonal = low > high * tan_eighth;
    const auto ratio =
        (low - where(diagonal, high)) / (high + where(diagonal, low) + std::numeric_limits<T>::min());
    const auto square = ratio * ratio;
    Batch<T> sum = series[0];
    for (std::size_t term = 1; term < series.size(); ++term) sum = xsimd::fma(sum, square, {series[term]});
    const auto octant = xsimd::fma(sum, square * ratio, ratio) + where<T>(diagonal, pi / 4);
    const auto quadrant = xsimd::select(sine > run, pi / 2 - octant, octant);
    return xsimd::select(cosine < T(0), pi - quadrant, quadrant);
}

}  // namespace facefold

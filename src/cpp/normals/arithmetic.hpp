// The arithmetic and range checks that the kernels of normals share.
#pragma once

#include <limits>
#include <stdexcept>

#include "support/vector_lanes.hpp"

namespace facefold::normals {

template <typename T>
using Vector = VectorLanes<T>;

// 1 / sqrt(value), to a few rounding errors.
template <typename T>
Batch<T> inverse_root(Batch<T> value) {
    // Only x86's estimate is good enough for one step of Newton's method.
    if constexpr (sizeof(T) == 8 || !XSIMD_WITH_SSE2) return T(1) / xsimd::sqrt(value);
    const auto guess = xsimd::rsqrt(value);
    return guess * xsimd::fnma(value * guess, guess * T(0.5), Batch<T>(T(1.5)));
}

[[noreturn]] inline void refuse_values() { throw std::domain_error("a value is out of range"); }

template <typename T>
void require(Mask<T> mask) {
    if (!xsimd::all(mask)) refuse_values();
}

template <typename T>
void require_finite(const Vector<T>& a) {
    require(xsimd::abs(a.x + a.y + a.z) <= std::numeric_limits<T>::max());
}

}  // namespace facefold::normals

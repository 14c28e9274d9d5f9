// Arithmetic on one 3-vector in each lane of a register.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

namespace facefold::normals {

template <typename T>
using Lanes = xsimd::batch<T>;

template <typename T>
using Mask = xsimd::batch_bool<T>;

template <typename T>
inline constexpr std::size_t lane_count = Lanes<T>::size;

template <typename T>
struct Vector {
    Lanes<T> x, y, z;

    Vector() = default;
    Vector(Lanes<T> x_, Lanes<T> y_, Lanes<T> z_) : x(x_), y(y_), z(z_) {}

    // Spelled out, as GCC would copy 16 bytes at a time, which stalls the wider load that follows.
    Vector(const Vector& other) : Vector(other.x, other.y, other.z) {}
    Vector& operator=(const Vector& other) {
        x = other.x, y = other.y, z = other.z;
        return *this;
    }

    static Vector zero() { return {T(0), T(0), T(0)}; }

    Vector& operator+=(const Vector& other) { return *this = *this + other; }

    friend Vector operator+(const Vector& a, const Vector& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
    friend Vector operator-(const Vector& a, const Vector& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
    friend Vector operator*(const Vector& a, Lanes<T> factor) {
        return {a.x * factor, a.y * factor, a.z * factor};
    }
    friend Lanes<T> dot(const Vector& a, const Vector& b) {
        return xsimd::fma(a.x, b.x, xsimd::fma(a.y, b.y, a.z * b.z));
    }
    friend Vector cross(const Vector& a, const Vector& b) {
        return {xsimd::fms(a.y, b.z, a.z * b.y), xsimd::fms(a.z, b.x, a.x * b.z),
                xsimd::fms(a.x, b.y, a.y * b.x)};
    }
    // The part of `a` at right angles to a unit vector.
    friend Vector reject(const Vector& a, const Vector& unit) { return a - unit * dot(a, unit); }
};

// The value where the mask is set, and zero elsewhere, even in place of an infinity or NaN.
template <typename T>
Lanes<T> where(Mask<T> mask, Lanes<T> value) {
    // GCC turns a select into two instructions, where a mask that is itself a vector needs one.
    if constexpr (requires { mask.data = value.data; })
        return Lanes<T>(mask.data) & value;
    else
        return xsimd::select(mask, value, Lanes<T>(T(0)));
}

template <typename T>
Vector<T> where(Mask<T> mask, const Vector<T>& a) {
    return {where(mask, a.x), where(mask, a.y), where(mask, a.z)};
}

// 1 / sqrt(value), to a few rounding errors.
template <typename T>
Lanes<T> inverse_root(Lanes<T> value) {
    // Only x86's estimate is good enough for one step of Newton's method.
    if constexpr (sizeof(T) == 8 || !XSIMD_WITH_SSE2) return T(1) / xsimd::sqrt(value);
    const auto guess = xsimd::rsqrt(value);
    return guess * xsimd::fnma(value * guess, guess * T(0.5), Lanes<T>(T(1.5)));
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
Lanes<T> angle_from(Lanes<T> sine, Lanes<T> cosine) {
    constexpr T pi = std::numbers::pi_v<T>, tan_eighth = std::numbers::sqrt2_v<T> - 1;
    constexpr auto series = arctangent_series<T>();
    const auto run = xsimd::abs(cosine), low = xsimd::min(sine, run), high = xsimd::max(sine, run);
    const auto diagonal = low > high * tan_eighth;
    const auto ratio =
        (low - where(diagonal, high)) / (high + where(diagonal, low) + std::numeric_limits<T>::min());
    const auto square = ratio * ratio;
    Lanes<T> sum = series[0];
    for (std::size_t term = 1; term < series.size(); ++term) sum = xsimd::fma(sum, square, {series[term]});
    const auto octant = xsimd::fma(sum, square * ratio, ratio) + where<T>(diagonal, pi / 4);
    const auto quadrant = xsimd::select(sine > run, pi / 2 - octant, octant);
    return xsimd::select(cosine < T(0), pi - quadrant, quadrant);
}

}  // namespace facefold::normals

// One 3-vector in each lane of a register.
#pragma once

#include "support/lanes.hpp"

namespace facefold {

template <typename T>
struct VectorLanes {
    using Vector = VectorLanes;

    Batch<T> x, y, z;

    VectorLanes() = default;
    VectorLanes(Batch<T> x_, Batch<T> y_, Batch<T> z_) : x(x_), y(y_), z(z_) {}

    // Spelled out, as GCC would copy 16 bytes at a time, which stalls the wider load that follows.
    VectorLanes(const Vector& other) : VectorLanes(other.x, other.y, other.z) {}
    Vector& operator=(const Vector& other) {
        x = other.x, y = other.y, z = other.z;
        return *this;
    }

    static Vector zero() { return {T(0), T(0), T(0)}; }
    // The same three values in every lane.
    static Vector all(const auto& row) { return {row[0], row[1], row[2]}; }

    Vector& operator+=(const Vector& other) { return *this = *this + other; }

    friend Vector operator+(const Vector& a, const Vector& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
    friend Vector operator-(const Vector& a, const Vector& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
    friend Vector operator*(const Vector& a, Batch<T> factor) {
        return {a.x * factor, a.y * factor, a.z * factor};
    }
    friend Vector operator*(const Vector& a, const Vector& b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }

    friend Batch<T> dot(const Vector& a, const Vector& b) {
        return xsimd::fma(a.x, b.x, xsimd::fma(a.y, b.y, a.z * b.z));
    }
    friend Vector cross(const Vector& a, const Vector& b) {
        return {xsimd::fms(a.y, b.z, a.z * b.y), xsimd::fms(a.z, b.x, a.x * b.z),
                xsimd::fms(a.x, b.y, a.y * b.x)};
    }
    // The part of `a` at right angles to a unit vector.
    friend Vector reject(const Vector& a, const Vector& unit) { return a - unit * dot(a, unit); }

    friend Vector min(const Vector& a, const Vector& b) {
        return {xsimd::min(a.x, b.x), xsimd::min(a.y, b.y), xsimd::min(a.z, b.z)};
    }
    friend Vector max(const Vector& a, const Vector& b) {
        return {xsimd::max(a.x, b.x), xsimd::max(a.y, b.y), xsimd::max(a.z, b.z)};
    }
    friend Vector select(Mask<T> mask, const Vector& a, const Vector& b) {
        return {xsimd::select(mask, a.x, b.x), xsimd::select(mask, a.y, b.y), xsimd::select(mask, a.z, b.z)};
    }
};

template <typename T>
VectorLanes<T> where(Mask<T> mask, const VectorLanes<T>& a) {
    return {where(mask, a.x), where(mask, a.y), where(mask, a.z)};
}

}  // namespace facefold

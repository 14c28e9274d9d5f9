// What a triangle gives to the normal at one of its corners, and how that changes as it moves.
#pragma once

#include "normals/lanes.hpp"
#include "normals/weighting.hpp"

namespace facefold::normals {

// A vector this much shorter than the terms that made it is taken for rounding error, with no
// direction. Double has digits to spare, so it allows for the rounding of coordinates as well.
template <typename T>
inline constexpr T noise = (sizeof(T) == 4 ? 16 : 4096) * std::numeric_limits<T>::epsilon();

// The corner between two edges that leave it, in counter-clockwise order.
template <typename T>
struct Corner {
    Vector<T> first, second;
    Vector<T> product = cross(first, second);
    Lanes<T> square = dot(product, product);
    // Both are scaled by the lengths of the edges.
    Lanes<T> cosine = dot(first, second);
    Lanes<T> sine() const { return xsimd::sqrt(square); }

    Mask<T> has_area() const { return square > cosine * cosine * (noise<T> * noise<T>); }
    Lanes<T> inverse_sine() const { return where(has_area(), T(1) / sine()); }
    Lanes<T> angle() const { return angle_from(sine(), cosine); }

    // The angle at the far end of an edge.
    Lanes<T> angle_across(const Vector<T>& edge) const {
        return angle_from(sine(), dot(edge, edge) - cosine);
    }

    // The vertex receives `product` times this.
    template <Weighting weighting>
    Lanes<T> factor() const {
        if constexpr (weighting == Weighting::area) return where<T>(has_area(), T(1));
        if constexpr (weighting == Weighting::uniform) return inverse_sine();
        if constexpr (weighting == Weighting::angle) return inverse_sine() * angle();
    }
};

template <typename T>
struct Normal {
    Vector<T> unit;           // zero where there is none
    Lanes<T> inverse_length;  // of the sum that it came from; likewise
};

// A vertex's weighted sum of triangle normals, or one term of it.
template <Weighting weighting, typename T>
struct NormalSum {
    // Only areas need their `energy` summed: the other weights are of the order of one.
    static constexpr bool has_scale = weighting == Weighting::area;

    Vector<T> sum;
    Lanes<T> energy;  // the terms' squared size, to tell when they have cancelled

    static NormalSum empty() { return {Vector<T>::zero(), T(has_scale ? 0 : 1)}; }

    static NormalSum of(const Corner<T>& corner) {
        const auto factor = corner.template factor<weighting>();
        return {corner.product * factor, corner.square * factor};
    }

    // The terms for the corner's own vertex and for the far ends of its edges.
    static std::array<NormalSum, 3> of_triangle(const Corner<T>& corner) {
        if constexpr (weighting != Weighting::angle) return {of(corner), of(corner), of(corner)};
        const auto unit = corner.product * corner.inverse_sine();
        return {{of(corner),
                 {unit * corner.angle_across(corner.first), T(0)},
                 {unit * corner.angle_across(corner.second), T(0)}}};
    }

    void operator+=(const NormalSum& term) {
        sum = sum + term.sum;
        if constexpr (has_scale) energy += term.energy;
    }

    Normal<T> normal() const {
        const auto square = dot(sum, sum);
        const auto inverse = where(square > energy * (noise<T> * noise<T>), T(1) / xsimd::sqrt(square));
        return {sum * inverse, inverse};
    }
};

// The rate of change of what the vertex receives, as its edges change at these rates.
template <Weighting weighting, typename T>
Vector<T> corner_rate(const Corner<T>& corner, const Vector<T>& first, const Vector<T>& second) {
    const auto rate = cross(first, corner.second) + cross(corner.first, second);
    const auto factor = corner.template factor<weighting>();
    if constexpr (weighting == Weighting::area) return rate * factor;
    const auto unit = corner.product * corner.inverse_sine();
    const auto turn = reject(rate, unit) * factor;
    if constexpr (weighting == Weighting::uniform) return turn;
    const auto swing = [&](const Vector<T>& edge, const Vector<T>& change) {
        return where(corner.has_area(), dot(unit, cross(edge, change)) / dot(edge, edge));
    };
    return turn + unit * (swing(corner.second, second) - swing(corner.first, first));
}

// A function's gradient by the sums at a corner's own vertex and at the far ends of its edges.
template <typename T>
struct Pulls {
    Vector<T> own, first, second;
};

// That function's gradient, through this triangle, by the position of the corner's own vertex.
template <Weighting weighting, typename T>
Vector<T> corner_gradient(const Corner<T>& corner, const Pulls<T>& pulls) {
    const auto opposite = corner.first - corner.second;
    if constexpr (weighting == Weighting::area)
        return cross(opposite, pulls.own + pulls.first + pulls.second) * corner.template factor<weighting>();
    const auto inverse = corner.inverse_sine();
    const auto unit = corner.product * inverse;
    // A unit normal turns only when the vertex leaves the triangle's plane.
    // The division comes last, so that the rest need not wait for it.
    const auto lift = [&](const Vector<T>& pull) {
        return corner.product * (dot(cross(opposite, pull), corner.product) * inverse * inverse * inverse);
    };
    if constexpr (weighting == Weighting::uniform) return lift(pulls.own + pulls.first + pulls.second);
    // The angles add up to pi, so what the far ends gain this corner loses.
    const auto first = pulls.first - pulls.own, second = pulls.second - pulls.own;
    const auto tilt = lift(pulls.own * std::numbers::pi_v<T> + first * corner.angle_across(corner.first) +
                           second * corner.angle_across(corner.second));
    const auto swing = [&](const Vector<T>& edge, const Vector<T>& pull) {
        return edge * where(corner.has_area(), dot(unit, pull) / dot(edge, edge));
    };
    return tilt + cross(unit, swing(corner.second, second) - swing(corner.first, first));
}

}  // namespace facefold::normals

// Passes over rows of two or three values, along which NumPy is slow.
#pragma once

#include <span>

namespace facefold::fitting {

// moved[k] = linear * points[k] + shift, in shift.size() dimensions, computed in double precision.
template <typename In, typename Out>
void transform(std::span<const In> points, std::span<const double> linear, std::span<const double> shift,
               std::span<Out> moved);

// The angle, in radians, between rotation * first[k] and second[k]; they have three values and any length.
template <typename T>
void angles_between(std::span<const T> first, std::span<const double> rotation, std::span<const T> second,
                    std::span<T> angles);

}  // namespace facefold::fitting

#include "fitting/points.hpp"

#include <array>

#include "support/angles.hpp"
#include "support/parallel.hpp"
#include "support/vector_lanes.hpp"

namespace facefold::fitting {
namespace {

constexpr std::size_t rows_per_task = 1 << 15;

template <std::size_t D, typename In, typename Out>
void transform_rows(std::span<const In> points, const double* linear, const double* shift, Out* moved) {
    parallel_for(points.size() / D, rows_per_task, [&](std::size_t begin, std::size_t end) {
        // Copies, which the compiler knows that the output cannot change.
        std::array<double, D * D> matrix;
        std::array<double, D> offset;
        std::copy_n(linear, D * D, matrix.begin());
        std::copy_n(shift, D, offset.begin());
        const In* from = points.data();
        Out* to = moved;
        for (std::size_t k = begin; k < end; ++k) {
            auto sum = offset;
            for (std::size_t row = 0; row < D; ++row)
                for (std::size_t column = 0; column < D; ++column)
                    sum[row] += matrix[row * D + column] * from[k * D + column];
            for (std::size_t row = 0; row < D; ++row) to[k * D + row] = static_cast<Out>(sum[row]);
        }
    });
}

template <typename T>
FACEFOLD_FLATTEN void measure_angles(const T* first, std::span<const double> rotation, const T* second,
                                     std::span<T> angles) {
    const std::size_t last = angles.size() - 1;
    for (std::size_t at = 0; at <= last; at += lane_count<T>) {
        const auto from = rotated(load_consecutive_rows(first, at, last), rotation);
        const auto to = load_consecutive_rows(second, at, last), axis = cross(from, to);
        const auto found = angle_from(xsimd::sqrt(dot(axis, axis)), dot(from, to));
        if (at + lane_count<T> <= angles.size())
            found.store_unaligned(&angles[at]);
        else
            for (std::size_t row = at; row <= last; ++row) angles[row] = found.get(row - at);
    }
}

}  // namespace

template <typename In, typename Out>
void transform(std::span<const In> points, std::span<const double> linear, std::span<const double> shift,
               std::span<Out> moved) {
    const auto rows = shift.size() == 2 ? transform_rows<2, In, Out> : transform_rows<3, In, Out>;
    rows(points, linear.data(), shift.data(), moved.data());
}

template <typename T>
void angles_between(std::span<const T> first, std::span<const double> rotation, std::span<const T> second,
                    std::span<T> angles) {
    parallel_for(angles.size(), rows_per_task, [&](std::size_t begin, std::size_t end) {
        measure_angles(&first[3 * begin], rotation, &second[3 * begin], angles.subspan(begin, end - begin));
    });
}

#define FACEFOLD_INSTANTIATE(T)                                                                   \
    template void transform(std::span<const T>, std::span<const double>, std::span<const double>, \
                            std::span<float>);                                                    \
    template void transform(std::span<const T>, std::span<const double>, std::span<const double>, \
                            std::span<double>);                                                   \
    template void angles_between(std::span<const T>, std::span<const double>, std::span<const T>, \
                                 std::span<T>);
FACEFOLD_INSTANTIATE(float)
FACEFOLD_INSTANTIATE(double)

}  // namespace facefold::fitting

#include "fitting/points.hpp"

#include <array>
#include <limits>
#include <numbers>
#include <xsimd/xsimd.hpp>

#include "support/parallel.hpp"

namespace facefold::fitting {
namespace {

constexpr std::size_t chunk = 1 << 15;

template <std::size_t D, typename In, typename Out>
void transform_rows(std::span<const In> points, const double* linear, const double* shift, Out* moved) {
    parallel_for(points.size() / D, chunk, [&](std::size_t begin, std::size_t end) {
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
    using Batch = xsimd::batch<T>;
    constexpr std::size_t block = 256;
    std::array<T, 9> r;
    std::copy_n(rotation.begin(), 9, r.begin());
    parallel_for(angles.size(), chunk, [&, r](std::size_t begin, std::size_t end) {
        std::array<T, block> squared_sines{}, cosines{};
        for (; begin < end; begin += block) {
            const std::size_t count = std::min(block, end - begin);
            const T *a = &first[3 * begin], *b = &second[3 * begin];
            for (std::size_t k = 0; k < count; ++k) {
                const auto turned = [&](std::size_t i) {
                    return r[i] * a[3 * k] + r[i + 1] * a[3 * k + 1] + r[i + 2] * a[3 * k + 2];
                };
                const T x = turned(0), y = turned(3), z = turned(6);
                const T u = b[3 * k], v = b[3 * k + 1], w = b[3 * k + 2];
                const T p = y * w - z * v, q = z * u - x * w, s = x * v - y * u;
                squared_sines[k] = p * p + q * q + s * s;
                cosines[k] = x * u + y * v + z * w;
            }
            for (std::size_t k = 0; k < count; k += Batch::size) {
                const Batch sine = xsimd::sqrt(Batch::load_unaligned(&squared_sines[k]));
                const Batch cosine = Batch::load_unaligned(&cosines[k]);
                // Half the angle's tangent; it is zero, not 0 / 0, for a vector of no length.
                const Batch reach = xsimd::sqrt(sine * sine + cosine * cosine) + xsimd::abs(cosine);
                const Batch acute =
                    2 * xsimd::atan(sine / xsimd::max(reach, Batch(std::numeric_limits<T>::min())));
                xsimd::select(cosine < 0, std::numbers::pi_v<T> - acute, acute).store_unaligned(&cosines[k]);
            }
            std::copy_n(cosines.begin(), count, &angles[begin]);
        }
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

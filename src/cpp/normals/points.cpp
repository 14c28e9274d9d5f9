#include "normals/points.hpp"

#include <cmath>

#include "normals/arithmetic.hpp"
#include "support/magnitude.hpp"
#include "support/parallel.hpp"

namespace facefold::normals {
namespace {

constexpr int lowest_exponent = -6, highest_exponent = 26;
constexpr std::size_t values_per_task = 1 << 16;

template <typename T>
T largest_magnitude(std::span<const T> values) {
    constexpr std::size_t ways = 4, stride = ways * lane_count<T>;
    // A maximum may drop a NaN, but a sum keeps it.
    std::array<Batch<T>, ways> peaks{}, sums{};
    const auto take = [&](const T* block) {
        for (std::size_t way = 0; way < ways; ++way) {
            const auto sizes = xsimd::abs(xsimd::load_unaligned(block + way * lane_count<T>));
            peaks[way] = xsimd::max(peaks[way], sizes);
            sums[way] += sizes;
        }
    };
    const std::size_t whole = values.size() / stride * stride;
    for (std::size_t at = 0; at < whole; at += stride) take(&values[at]);
    std::array<T, stride> rest{};
    std::ranges::copy(values.subspan(whole), rest.begin());
    take(rest.data());

    Batch<T> peak = T(0);
    for (std::size_t way = 0; way < ways; ++way) {
        require(peaks[way] <= T(max_magnitude) && !xsimd::isnan(sums[way]));
        peak = xsimd::max(peak, peaks[way]);
    }
    return xsimd::reduce_max(peak);
}

}  // namespace

template <typename T>
Points<T>::Points(std::span<const T> vertices) : data_(vertices.data()) {
    std::vector<T> peaks(chunk_count(vertices.size(), values_per_task));
    parallel_for(vertices.size(), values_per_task, [&](std::size_t begin, std::size_t end) {
        peaks[begin / values_per_task] = largest_magnitude(vertices.subspan(begin, end - begin));
    });
    const int exponent = std::ilogb(std::max(std::ranges::max(peaks), std::numeric_limits<T>::min()));
    const int shift = std::clamp(exponent, lowest_exponent, highest_exponent) - exponent;
    if (shift == 0) return;
    scale_ = std::ldexp(T(1), shift);
    scaled_.resize(vertices.size());
    std::ranges::transform(vertices, scaled_.begin(), [scale = scale_](T value) { return value * scale; });
    data_ = scaled_.data();
}

template class Points<float>;
template class Points<double>;

}  // namespace facefold::normals

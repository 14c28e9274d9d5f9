#include "fitting/packed_modes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::fitting {
namespace {

using Lanes = Batch<float>;
using Words = xsimd::batch<std::int32_t>;
constexpr double half_word = 1 << 16, largest = 32766 * half_word;

// A block of values stays in registers while the modes pass.
constexpr std::size_t registers = 8, block = registers * Lanes::size;
// In words. The processor's own prefetching stops at the end of each page.
constexpr std::size_t look_ahead = 1024;

// Calls visit(register, the even mode's values, the odd one's) for one pair's block.
XSIMD_INLINE void unpack(const std::int32_t* words, auto&& visit) {
    unrolled<block / 16>([&](auto line) { prefetch(words + look_ahead + 16 * line); });
    unrolled<registers>([&](auto number) {
        const Words both = Words::load_aligned(words + number * Lanes::size);
        visit(number, xsimd::to_float(both), xsimd::to_float(both << 16));
    });
}

}  // namespace

PackedModes::PackedModes(std::span<const float* const> modes, std::size_t length)
    : length_(length), pairs_(chunk_count(modes.size(), 2)), scales_(2 * pairs_) {
    const std::size_t size = chunk_count(length, block) * block * pairs_ + look_ahead;
    std::fill_n((words_ = make_buffer<std::int32_t>(size)).get(), size, 0);
    // The odd mode of each pair comes first, so that the even one's rounding can allow for it.
    for (std::size_t mode = modes.size(); mode--;) {
        const std::span values(modes[mode], length);
        const auto [low, high] = std::ranges::minmax(values);
        scales_[mode] = std::max(-double{low}, double{high}) / largest;
        if (scales_[mode] == 0) continue;
        for (std::size_t first = 0; first < length; first += block) {
            std::int32_t* word = &words_[first * pairs_ + mode / 2 * block];
            for (const float value : values.subspan(first, std::min(block, length - first))) {
                const double steps = std::nearbyint((value / scales_[mode] - *word) / half_word);
                *word++ += static_cast<std::int32_t>(mode % 2 ? steps : steps * half_word);
            }
        }
    }
}

FACEFOLD_FLATTEN void PackedModes::combine(std::span<const double> weights, float* sum) const {
    while (!weights.empty() && weights.back() == 0) weights = weights.first(weights.size() - 1);
    std::vector<std::array<float, 2>> factors(chunk_count(weights.size(), 2));
    for (std::size_t mode = 0; mode < weights.size(); ++mode)
        factors[mode / 2][mode % 2] = static_cast<float>(weights[mode] * scales_[mode]);
    for (std::size_t first = 0; first < length_; first += block) {
        Lanes totals[registers];
        unrolled<registers>([&](auto number) { totals[number] = 0; });
        for (const std::int32_t* words = &words_[first * pairs_]; const auto& factor : factors)
            unpack(std::exchange(words, words + block), [&](auto number, Lanes even, Lanes odd) {
                totals[number] = xsimd::fma({factor[0]}, even, xsimd::fma({factor[1]}, odd, totals[number]));
            });
        std::array<float, block> values;
        unrolled<registers>(
            [&](auto number) { totals[number].store_unaligned(&values[number * Lanes::size]); });
        std::copy_n(values.begin(), std::min(block, length_ - first), sum + first);
    }
}

FACEFOLD_FLATTEN void PackedModes::correlate(const float* field, std::span<double> products) const {
    std::vector<std::array<Lanes, 2>> sums(chunk_count(products.size(), 2), {Lanes(0), Lanes(0)});
    for (std::size_t first = 0; first < length_; first += block) {
        std::array<float, block> values{};
        std::copy_n(field + first, std::min(block, length_ - first), values.begin());
        Lanes pulls[registers];
        unrolled<registers>(
            [&](auto number) { pulls[number] = Lanes::load_unaligned(&values[number * Lanes::size]); });
        for (const std::int32_t* words = &words_[first * pairs_]; auto& both : sums) {
            Lanes of_even = both[0], of_odd = both[1];
            unpack(std::exchange(words, words + block), [&](auto number, Lanes even, Lanes odd) {
                of_even = xsimd::fma(pulls[number], even, of_even),
                of_odd = xsimd::fma(pulls[number], odd, of_odd);
            });
            both[0] = of_even, both[1] = of_odd;
        }
    }
    for (std::size_t mode = 0; mode < products.size(); ++mode)
        products[mode] = scales_[mode] * xsimd::reduce_add(sums[mode / 2][mode % 2]);
}

}  // namespace facefold::fitting

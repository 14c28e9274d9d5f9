// The pixels that an interpolation reads: where they are, their values and their weights.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "raster/sampler.hpp"
#include "support/records.hpp"

namespace facefold::raster {

// Of the taps about a position that is `t` past a pixel. Real may be a vector.
template <int taps, typename Real>
XSIMD_INLINE std::array<Real, taps> tap_weights(Real t) {
    const Real rest = Real(1) - t;
    if constexpr (taps == 1) {
        return {Real(1)};
    } else if constexpr (taps == 2) {
        return {rest, t};
    } else {
        // Keys' cubic with a = -1/2 (Catmull-Rom), the only one that reproduces quadratics.
        const Real bend = Real(-0.5) * t * rest;
        return {bend * rest, rest + bend * (Real(3) * t - Real(2)), t + bend * (Real(1) - Real(3) * t),
                bend * t};
    }
}

// Their derivatives by `t`.
template <int taps, typename Real>
XSIMD_INLINE std::array<Real, taps> tap_derivatives(Real t) {
    if constexpr (taps == 1) {
        return {Real(0)};
    } else if constexpr (taps == 2) {
        return {Real(-1), Real(1)};
    } else {
        return {(Real(2) - Real(1.5) * t) * t - Real(0.5), (Real(4.5) * t - Real(5)) * t,
                (Real(4) - Real(4.5) * t) * t + Real(0.5), (Real(1.5) * t - Real(1)) * t};
    }
}

// `count` consecutive values from each lane's offset.
template <std::size_t count, typename Pixel, typename Offset>
XSIMD_INLINE auto gather_values(const Pixel* start, const Offset* offsets) {
    using Value = typename Sampler<Pixel>::Value;
    constexpr std::size_t per_word = sizeof(Value) / sizeof(Pixel),
                          per_record = per_word == 1 ? most_fields<Value> : 4 * per_word;
    std::array<Batch<Value>, count> values;
    unrolled<(count + per_record - 1) / per_record>([&](auto record) {
        constexpr std::size_t first = record * per_record, here = std::min(per_record, count - first);
        const auto words = gather_records<Value, (here + per_word - 1) / per_word>(
            [&](std::size_t lane) { return start + offsets[lane] + first; });
        unrolled<here>([&](auto index) {
            if constexpr (per_word == 1) {
                values[first + index] = words[index];
            } else {
                constexpr int place = index % per_word;
                auto bits = xsimd::bitwise_cast<std::uint32_t>(words[index / per_word]);
                if constexpr (place > 0) bits >>= 8 * sizeof(Pixel) * place;
                if constexpr (place < per_word - 1)
                    bits &= Batch<std::uint32_t>(std::numeric_limits<Pixel>::max());
                values[first + index] = xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(bits));
            }
        });
    });
    return values;
}

// Of a position from -1 up. A double may be split into a float wherever it is; the whole part of one far
// outside any image is also far outside.
template <typename Value, typename Position>
XSIMD_INLINE std::pair<int, Value> whole_and_fraction(Position position) {
    if constexpr (std::is_same_v<Value, Position>) {
        const int whole = static_cast<int>(position + 1) - 1;
        return {whole, position - static_cast<Position>(whole)};
    } else {
        // In a double of this size, the low word is the fraction and the high word counts whole pixels.
        constexpr double bias = 0x1.8p20;
        const std::uint64_t bits =
            std::bit_cast<std::uint64_t>(position + bias) - std::bit_cast<std::uint64_t>(bias);
        return {static_cast<int>(bits >> 32),
                static_cast<float>(static_cast<int>(static_cast<std::uint32_t>(bits) >> 8)) * 0x1p-24f};
    }
}

}  // namespace facefold::raster

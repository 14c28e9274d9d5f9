// Blocks of values with one array a channel, and their conversion to pixels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "support/lanes.hpp"

namespace facefold::raster {

// The most values that are worked on at once, and the room that vector code needs after the last.
inline constexpr int block_size = 256, block_slack = 16;

constexpr int whole_vectors(int count) { return (count + block_slack - 1) & -block_slack; }

template <typename Real>
struct Planes {
    alignas(64) Real channel[4][block_size];
};

template <typename Pixel>
inline constexpr float white_level =
    std::is_integral_v<Pixel> ? static_cast<float>(std::numeric_limits<Pixel>::max()) : 1;

namespace detail {

// Builds each pixel in a 32-bit lane, and then closes up the gaps. It may write four bytes past the end.
template <int channels>
void pack_bytes(const Planes<float>& values, int count, std::uint8_t* bytes) {
    using Words = Batch<std::int32_t>;
    for (int at = 0; at < count; at += Words::size, bytes += Words::size * channels) {
        Words words(0);
        unrolled<channels>([&](auto channel) {
            const Words level =
                xsimd::to_int(Batch<float>::load_aligned(values.channel[channel] + at) + 0.5f);
            words |= min(max(level, Words(0)), Words(255)) << 8 * channel;
        });
#if XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
        if constexpr (channels == 3) {
            const __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
            const __m256i closed = _mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(order));
            _mm_storeu_si128(reinterpret_cast<__m128i*>(bytes), _mm256_castsi256_si128(closed));
            _mm_storeu_si128(reinterpret_cast<__m128i*>(bytes + 12), _mm256_extracti128_si256(closed, 1));
            continue;
        }
#endif
        alignas(64) std::int32_t pixels[Words::size];
        words.store_aligned(pixels);
        for (std::size_t lane = 0; lane < Words::size; ++lane)
            std::memcpy(bytes + lane * channels, pixels + lane, 4);
    }
}

template <typename Pixel, int channels>
void round_each(const Planes<float>& values, int count, Pixel* __restrict pixels) {
    for (int i = 0; i < count; ++i) {
        for (int channel = 0; channel < channels; ++channel) {
            const int level = static_cast<int>(values.channel[channel][i] + 0.5f);
            pixels[i * channels + channel] =
                static_cast<Pixel>(std::clamp<int>(level, 0, std::numeric_limits<Pixel>::max()));
        }
    }
}

}  // namespace detail

template <int channels, typename Real>
bool all_finite(const Planes<Real>& values, int count) {
    using Lanes = Batch<Real>;
    Lanes zeros(0);  // unless a NaN or an infinity is multiplied by zero
    for (int at = 0; at < count; at += Lanes::size) {
        Lanes more(0);
        for (int channel = 0; channel < channels; ++channel)
            more = fma(Lanes::load_aligned(values.channel[channel] + at), Lanes(0), more);
        zeros += where(lane_numbers<Real>() < Real(count - at), more);
    }
    return all(zeros == Lanes(0));
}

// Integers are rounded and clipped. The values up to `whole_vectors(count)` must have been set.
template <typename Pixel, int channels, typename Value>
void interleave(const Planes<Value>& values, int count, Pixel* __restrict pixels) {
    if constexpr (std::is_integral_v<Pixel>) {
        // Whole vectors go to a buffer, since a scalar tail would cost more than the copy.
        alignas(64) Pixel buffer[block_size * channels + 4];
        if constexpr (sizeof(Pixel) == 1 && channels > 2)
            detail::pack_bytes<channels>(values, whole_vectors(count), buffer);
        else
            detail::round_each<Pixel, channels>(values, whole_vectors(count), buffer);
        std::memcpy(pixels, buffer, sizeof(Pixel) * channels * count);
    } else {
        for (int i = 0; i < count; ++i)
            for (int channel = 0; channel < channels; ++channel)
                pixels[i * channels + channel] = values.channel[channel][i];
    }
}

}  // namespace facefold::raster

// Blocks of values with one array a channel, and their conversion to pixels.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace facefold::raster {

// The most values that are worked on at once, and the room that vector code needs after the last.
inline constexpr int block_size = 256, block_slack = 16;

template <typename Real>
struct Planes {
    alignas(64) Real channel[4][block_size];
};

template <typename Pixel>
inline constexpr float white_level =
    std::is_integral_v<Pixel> ? static_cast<float>(std::numeric_limits<Pixel>::max()) : 1;

// Integers are rounded and clipped. Reads up to a whole `block_slack` of values.
template <typename Pixel, int channels, typename Value>
void interleave(const Planes<Value>& values, int count, Pixel* pixels) {
    // Whole vectors go to a buffer, since a scalar tail would cost more than the copy.
    alignas(64) Pixel buffer[block_size * channels];
    const int padded = (count + block_slack - 1) & -block_slack;
    for (int i = 0; i < padded; ++i) {
        for (int channel = 0; channel < channels; ++channel) {
            const Value value = values.channel[channel][i];
            if constexpr (std::is_integral_v<Pixel>)
                buffer[i * channels + channel] = static_cast<Pixel>(std::clamp<int>(
                    static_cast<int>(value + Value(0.5)), 0, std::numeric_limits<Pixel>::max()));
            else
                buffer[i * channels + channel] = value;
        }
    }
    std::memcpy(pixels, buffer, sizeof(Pixel) * channels * count);
}

}  // namespace facefold::raster

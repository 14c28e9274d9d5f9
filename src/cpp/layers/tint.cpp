#include "layers/tint.hpp"

#include <cmath>

#include "raster/image.hpp"
#include "support/parallel.hpp"

namespace facefold::layers {
namespace {

using raster::luma;

constexpr std::size_t tints_per_task = 1 << 17;

// To [0, 1], with no comparison, which would keep compilers from vectorising the loop.
float clipped(float value) { return (std::abs(value) - std::abs(value - 1) + 1) / 2; }

template <int channels>
void tint_run(float* __restrict pixels, const float* changes, const float* shares, float usual, float white,
              std::size_t count) {
    for (std::size_t i = 0; i < count; ++i, pixels += channels, changes += channels) {
        float grey = changes[0];
        if constexpr (channels == 3)
            grey = luma[0] * changes[0] + luma[1] * changes[1] + luma[2] * changes[2];
        const float lit = clipped(pixels[0] / usual);
        for (int c = 0; c < channels; ++c) {
            const float change = grey + lit * (changes[c] - grey), level = pixels[c] / white;
            pixels[c] += shares[i] * change * pixels[c] * (1 - level) / (1 + change * clipped(level));
        }
    }
}

}  // namespace

void tint(std::span<float> pixels, std::span<const float> changes, std::span<const float> shares, float usual,
          float white) {
    const std::size_t channels = pixels.size() / shares.size();
    const auto run = channels == 1 ? tint_run<1> : tint_run<3>;
    parallel_for(shares.size(), tints_per_task, [&](std::size_t begin, std::size_t end) {
        run(&pixels[begin * channels], &changes[begin * channels], &shares[begin], usual, white, end - begin);
    });
}

}  // namespace facefold::layers

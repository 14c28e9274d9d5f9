#include "layers/stack.hpp"

#include <algorithm>

#include "support/parallel.hpp"

namespace facefold::layers {
namespace {

constexpr std::size_t values_per_task = 1 << 20;

// Two neighbouring pixels along an axis, and the share of the second.
struct Between {
    std::size_t first, second;
    float share;
};

// NaN gives the first pixel.
Between between(float position, int length) {
    const float inside = position > 0 ? std::min(position, float(length - 1)) : 0;
    const int first = int(inside);
    return {std::size_t(first), std::size_t(std::min(first + 1, length - 1)), inside - float(first)};
}

// `depth` may be a constant, which unrolls the loop along the stack.
void read(const raster::ImageView<float>& stack, auto depth, std::span<const float> positions, float* out) {
    const auto pixel = [&](std::size_t y, std::size_t x) {
        return stack.pixels + (y * stack.size.width + x) * depth;
    };
    parallel_for(positions.size() / 2, values_per_task / depth + 1, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
            const Between x = between(positions[2 * i], stack.size.width);
            const Between y = between(positions[2 * i + 1], stack.size.height);
            const float *a = pixel(y.first, x.first), *b = pixel(y.first, x.second);
            const float *c = pixel(y.second, x.first), *d = pixel(y.second, x.second);
            float* __restrict values = out + i * depth;
            for (std::size_t k = 0; k < depth; ++k) {
                const float above = a[k] + x.share * (b[k] - a[k]), below = c[k] + x.share * (d[k] - c[k]);
                values[k] = above + y.share * (below - above);
            }
        }
    });
}

}  // namespace

void read_stack(const raster::ImageView<float>& stack, std::span<const float> positions, float* out) {
    if (stack.channels > 4) return read(stack, std::size_t(stack.channels), positions, out);
    raster::with_constant_channels(stack.channels, [&](auto depth) {
        read(stack, std::integral_constant<std::size_t, depth>(), positions, out);
    });
}

}  // namespace facefold::layers

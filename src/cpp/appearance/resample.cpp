#include "appearance/resample.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "raster/image.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"
#include "support/records.hpp"

namespace facefold::appearance {
namespace {

using raster::luma;
using std::size_t;
using Lanes = Batch<float>;

constexpr double reach_in_deviations = 2.5;
constexpr size_t values_per_task = size_t{1} << 21;

// Along one axis, output i is the sum of weights_of(i)[t] * input[first[i] + t] over `count` taps.
struct Taps {
    size_t count;
    std::vector<size_t> first;
    std::vector<float> weights;

    const float* weights_of(size_t i) const { return weights.data() + i * count; }
};

Taps taps_along(size_t inputs, size_t outputs, double origin, const Reduction& reduction) {
    const double length = static_cast<double>(inputs);
    const bool is_linear = reduction.blur == 0 && reduction.step < 1;
    const double count =
        std::clamp(is_linear ? 2 : std::ceil(2 * reach_in_deviations * reduction.blur), 1.0, length);
    // An even count cannot be centred on a pixel, which is where every output lies when the step is 1.
    const double centred = std::min(count + (reduction.step == 1 && std::fmod(count, 2) == 0), length);
    const double falloff = -0.5 / std::max(reduction.blur * reduction.blur, 1e-2);
    Taps taps{static_cast<size_t>(centred), std::vector<size_t>(outputs), {}};
    const size_t size = outputs * taps.count;
    taps.weights.resize(size + Lanes::size);
    for (size_t i = 0; i < outputs; ++i) {
        const double centre = std::clamp(origin + static_cast<double>(i) * reduction.step, 0.0, length - 1);
        const double first = std::clamp(std::floor(centre - centred / 2 + 1), 0.0, length - centred);
        taps.first[i] = static_cast<size_t>(first);
        for (size_t t = 0; t < taps.count; t += Lanes::size) {
            const Lanes distances = lane_numbers<float>() + float(first - centre + double(t));
            const Lanes weights =
                is_linear ? 1 - abs(distances) : exp(float(falloff) * distances * distances);
            weights.store_unaligned(&taps.weights[i * taps.count + t]);
        }
    }
    for (float *weights = taps.weights.data(), *end = weights + size; weights < end; weights += taps.count) {
        const float share = 1 / std::accumulate(weights, weights + taps.count, 0.0f);
        for (size_t t = 0; t < taps.count; ++t) weights[t] *= share;
    }
    return taps;
}

// Four vectors of consecutive values, as they are quickest to load.
template <typename T>
std::array<Lanes, 4> load_run(const T* values) {
    if constexpr (sizeof(T) == 1) {
        // Each lane's four bytes go to the four vectors.
        const auto words = xsimd::bitwise_cast<std::uint32_t>(Batch<T>::load_unaligned(values));
        const auto byte = [](auto bits) { return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(bits)); };
        return {byte(words & 255u), byte(words >> 8 & 255u), byte(words >> 16 & 255u), byte(words >> 24)};
    } else {
        const auto part = [&](size_t i) { return Lanes::load_unaligned(values + i * Lanes::size); };
        return {part(0), part(1), part(2), part(3)};
    }
}

// The reverse, into floats.
template <typename T>
void store_run(const std::array<Lanes, 4>& run, float* values) {
    if constexpr (sizeof(T) == 1)
        scatter_records<float>(run, [=](size_t lane) { return values + 4 * lane; });
    else
        unrolled<4>([&](auto i) { run[i].store_unaligned(values + i * Lanes::size); });
}

// sum = the weighted sum of `count` rows that are `stride` apart. The next call will read `ahead` more.
template <typename T>
FACEFOLD_FLATTEN void blend_rows(const T* rows, size_t stride, const float* weights, size_t count,
                                 size_t ahead, float* __restrict sum, size_t size) {
    constexpr size_t run = 4 * Lanes::size;
    if (size < run) {
        std::fill_n(sum, size, 0.0f);
        for (size_t t = 0; t < count; ++t)
            for (size_t i = 0; i < size; ++i) sum[i] += weights[t] * static_cast<float>(rows[t * stride + i]);
        return;
    }
    for (size_t next = 0; next < size; next += run) {
        const size_t at = std::min(next, size - run);  // the last run overlaps the one before
        // Short rows defeat the hardware's guess, and so do many.
        for (size_t t = count; t < count + ahead; ++t) prefetch(rows + t * stride + at);
        std::array<Lanes, 4> sums{0.0f, 0.0f, 0.0f, 0.0f};
        for (size_t t = 0; t < count; ++t) {
            const auto values = load_run(rows + t * stride + at);
            unrolled<4>([&](auto i) { sums[i] = fma(Lanes(weights[t]), values[i], sums[i]); });
        }
        store_run<T>(sums, sum + at);
    }
}

// One channel's pass along a row, whose first value is the first that the taps read. Four outputs are summed
// together, so that none waits for its own last term.
FACEFOLD_FLATTEN void blend_columns(const Lanes* columns, size_t stride, const Taps& taps, float gain,
                                    Lanes* out, size_t out_stride) {
    const size_t last = taps.first.size() - 1, count = taps.count, *first = taps.first.data(),
                 left = first[0];
    const float* weights = taps.weights.data();
    for (size_t x = 0; x <= last; x += 4) {
        const auto nth = [&](size_t i) { return std::min(x + i, last); };
        std::array<Lanes, 4> sums{0.0f, 0.0f, 0.0f, 0.0f};
        for (size_t t = 0; t < count; ++t)
            unrolled<4>([&](auto i) {
                sums[i] += weights[nth(i) * count + t] * columns[(first[nth(i)] - left + t) * stride];
            });
        unrolled<4>([&](auto i) { out[nth(i) * out_stride] = gain * sums[i]; });
    }
}

// A block of rows, one for each lane, that can be turned on its side. A pass along them then runs down lanes.
class Block {
  public:
    explicit Block(size_t length)
        : length_(length),
          stride_(16 * (chunk_count(length, 16) | 1)),
          rows_(make_buffer<float>(Lanes::size * stride_)),
          columns_(make_buffer<Lanes>(stride_)) {
        std::fill_n(rows_.get(), Lanes::size * stride_, 0.0f);
        std::fill_n(&columns_[length], stride_ - length, Lanes(0));
    }

    float* row(size_t lane) const { return &rows_[lane * stride_]; }
    Lanes* columns() const { return columns_.get(); }

    FACEFOLD_FLATTEN void rows_to_columns() const {
        Lanes* turned = columns();
        for (size_t at = 0, length = length_; at < length; at += 4) {
            const auto four = gather_records<float, 4>(
                [&, first = row(0) + at, stride = stride_](size_t lane) { return first + lane * stride; });
            unrolled<4>([&](auto i) { turned[at + i] = four[i]; });
        }
    }

    FACEFOLD_FLATTEN void columns_to_rows() const {
        const Lanes* turned = columns();
        for (size_t at = 0, length = length_; at < length; at += 4)
            scatter_records<float>(
                {turned[at], turned[at + 1], turned[at + 2], turned[at + 3]},
                [first = row(0) + at, stride = stride_](size_t lane) { return first + lane * stride; });
    }

  private:
    size_t length_, stride_;
    Buffer<float> rows_;
    Buffer<Lanes> columns_;
};

}  // namespace

template <typename T>
void resample(Pixels<const T> image, const Reduction& reduction, Pixels<float> out) {
    const Taps down = taps_along(image.height, out.height, reduction.top, reduction);
    const Taps across = taps_along(image.width, out.width, reduction.left, reduction);
    const size_t left = across.first.front(), width = across.first.back() + across.count - left;
    const size_t stride = image.width * image.channels;
    const auto ahead = static_cast<size_t>(std::min(reduction.step, double(down.count))) + 1;

    // Many channels fill the lanes by themselves.
    if (out.channels >= Batch<float>::size && out.channels == image.channels) {
        const size_t rows_per_task = values_per_task / (down.count * width * image.channels) + 1;
        return parallel_for(out.height, rows_per_task, [&](size_t begin, size_t end) {
            std::vector<float> row(width * image.channels), pixel(image.channels);
            for (size_t y = begin; y < end; ++y) {
                const T* first = image.values + down.first[y] * stride + left * image.channels;
                blend_rows(first, stride, down.weights_of(y), down.count, ahead, row.data(), row.size());
                for (size_t x = 0; x < out.width; ++x) {
                    const float* column = &row[(across.first[x] - left) * image.channels];
                    blend_rows(column, image.channels, across.weights_of(x), across.count, 0, pixel.data(),
                               pixel.size());
                    std::ranges::transform(pixel, out.values + (y * out.width + x) * out.channels,
                                           [&](float value) { return reduction.gain * value; });
                }
            }
        });
    }

    const size_t channels = image.channels, length = width * channels, out_length = out.width * out.channels;
    const bool takes_luma = out.channels == 1 && channels >= 3;
    const size_t blocks_per_task = values_per_task / (Lanes::size * down.count * length) + 1;
    parallel_for(out.height, blocks_per_task * Lanes::size, [&](size_t begin, size_t end) {
        const Block given(length), made(out_length);
        for (size_t top = begin; top < end; top += Lanes::size) {
            const size_t rows = std::min(Lanes::size, end - top);
            for (size_t lane = 0; lane < rows; ++lane) {
                const T* first = image.values + down.first[top + lane] * stride + left * channels;
                blend_rows(first, stride, down.weights_of(top + lane), down.count, ahead, given.row(lane),
                           length);
            }
            given.rows_to_columns();
            Lanes* columns = given.columns();
            for (size_t at = 0; takes_luma && at < length; at += channels)
                columns[at] = luma[0] * columns[at] + luma[1] * columns[at + 1] + luma[2] * columns[at + 2];
            for (size_t c = 0; c < out.channels; ++c) {
                const size_t source = out.channels == channels || channels >= 3 ? c : 0;
                blend_columns(columns + source, channels, across, reduction.gain, made.columns() + c,
                              out.channels);
            }
            made.columns_to_rows();
            for (size_t lane = 0; lane < rows; ++lane)
                std::copy_n(made.row(lane), out_length, out.values + (top + lane) * out_length);
        }
    });
}

template void resample(Pixels<const std::uint8_t>, const Reduction&, Pixels<float>);
template void resample(Pixels<const std::uint16_t>, const Reduction&, Pixels<float>);
template void resample(Pixels<const float>, const Reduction&, Pixels<float>);
template void resample(Pixels<const double>, const Reduction&, Pixels<float>);

}  // namespace facefold::appearance

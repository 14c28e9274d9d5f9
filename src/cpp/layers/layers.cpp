#include "layers/layers.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "raster/ramp.hpp"
#include "raster/sampler.hpp"
#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::layers {
namespace {

using namespace raster;
using Lanes = Batch<float>;

constexpr int pixels_per_task = 1 << 15, levels_per_task = 1 << 20;
// Vector code runs this far past the end of a row.
constexpr int slack = 2 * block_slack;
constexpr double least_area = 1e-3;

// What a layer's triangle reads, and how much that counts.
struct Facet {
    float corner_x, corner_y;
    Ramp<float> x, y, weight;
    bool counts;
};

std::vector<Facet> facets_of(const Layer& layer) {
    const auto corners = layer.coverage->triangles();
    const auto weight_at = [&](std::size_t point) { return layer.weights[point]; };
    std::vector<Facet> facets(corners.size() / 3);
    for (std::size_t number = 0; number < facets.size(); ++number) {
        if (std::ranges::none_of(corners.subspan(3 * number, 3), weight_at)) continue;
        const FlatTriangle triangle(*layer.coverage, number, least_area);
        const auto source = [&](std::size_t axis) {
            return triangle.ramp<float>([&](std::size_t point) { return layer.sources[2 * point + axis]; });
        };
        facets[number] = {float(triangle.x),
                          float(triangle.y),
                          source(0),
                          source(1),
                          triangle.ramp<float>(weight_at),
                          true};
    }
    return facets;
}

// Both keep the sign, since a float image may go below zero.
float root(float value) { return std::copysign(std::sqrt(std::abs(value)), value); }
float square(float value) { return value * std::abs(value); }

// A row's planes: the sums, and then what is traced for the layer in hand.
enum Plane { red, green, blue, alpha, source_x, source_y, weight, plane_count };

// The sum of the layers along one row.
class RowSum {
  public:
    explicit RowSum(int width) : stride_(width + slack), values_(plane_count * std::size_t(stride_)) {}

    float* plane(int index) { return values_.data() + std::size_t(index) * stride_; }
    void clear() { std::fill(plane(red), plane(source_x), 0.0f); }

    // Columns outside which nothing is drawn, to within a register.
    std::pair<int, int> extent_of_matte(int width) {
        const auto is_clear = [&](int x) { return none(Lanes::load_unaligned(plane(alpha) + x) > 0); };
        int left = 0, right = whole_vectors(width);
        while (left < right && is_clear(left)) left += Lanes::size;
        while (left < right && is_clear(right - Lanes::size)) right -= Lanes::size;
        return {std::min(left, width), std::min(right, width)};
    }

    void add(const Layer& layer, std::span<const Facet> facets, int y, int first_plane, int planes) {
        const auto counts = [&](const Run* run) {
            return run->triangle >= 0 && facets[run->triangle].counts;
        };
        const auto runs = layer.coverage->row(y);
        for (const Run *run = runs.data(), *last = run + runs.size(); run < last; ++run) {
            const int begin = run->begin;
            for (; counts(run); ++run) trace(facets[run->triangle], run->begin, run[1].begin, y);
            for (int at = begin; at < run->begin; at += block_size) {
                const Stretch stretch{at, std::min(block_size, run->begin - at), first_plane, planes};
                std::visit([&](const auto& image) { gather(image, layer, stretch); }, layer.image);
            }
        }
    }

  private:
    struct Stretch {
        int begin, count, first_plane, planes;
    };

    // It writes past the run's end, which the next run mends.
    XSIMD_INLINE void trace(const Facet& facet, int begin, int end, int y) {
        const float down = float(y) - facet.corner_y;
        Lanes across = lane_numbers<float>() + (float(begin) - facet.corner_x);
        const auto put = [&](const Ramp<float>& ramp, float* values) {
            fma(across, Lanes(ramp.per_x), Lanes(ramp.at_corner + down * ramp.per_y)).store_unaligned(values);
        };
        for (int at = begin; at < end;) {
            for (int done = 0; done < block_slack; done += Lanes::size, at += Lanes::size) {
                put(facet.x, plane(source_x) + at);
                put(facet.y, plane(source_y) + at);
                put(facet.weight, plane(weight) + at);
                across += float(Lanes::size);
            }
        }
    }

    template <typename Pixel>
    void gather(const ImageView<Pixel>& image, const Layer& layer, Stretch stretch) {
        using Reader = Sampler<Pixel>;
        alignas(64) typename Reader::Position x[block_size + block_slack], y[block_size + block_slack];
        std::copy_n(plane(source_x) + stretch.begin, stretch.count + block_slack, x);
        std::copy_n(plane(source_y) + stretch.begin, stretch.count + block_slack, y);
        Planes<typename Reader::Value> found;
        Reader(image, {layer.interpolation, Border::edge}).read({x, y, stretch.count}, found);

        const float* __restrict weights = plane(weight) + stretch.begin;
        for (int channel = 0; channel < stretch.planes; ++channel) {
            const auto* __restrict values = found.channel[image.channels < 3 ? 0 : channel];
            float* __restrict sums = plane(stretch.first_plane + channel) + stretch.begin;
            const float gain = layer.gain[channel];
            if (!layer.takes_root)
                for (int i = 0; i < stretch.count; ++i) sums[i] += gain * weights[i] * float(values[i]);
            else
                for (int i = 0; i < stretch.count; ++i) sums[i] += gain * weights[i] * root(float(values[i]));
        }
    }

    const int stride_;
    std::vector<float> values_;
};

// NaN gives 0.
float unit_clipped(float value) {
    value = value > 0 ? value : 0;
    return value < 1 ? value : 1;
}

template <typename Pixel, typename Real>
Pixel as_pixel(Real value) {
    if constexpr (std::is_floating_point_v<Pixel>)
        return value;
    else
        return static_cast<Pixel>(int(unit_clipped(value) * std::numeric_limits<Pixel>::max() + 0.5f));
}

template <int channels, typename Pixel>
void write_row(RowSum& sum, int begin, int end, Pixel* __restrict pixels, bool* __restrict mask) {
    constexpr int colors = channels < 3 ? 1 : 3;
    // Where nothing is drawn, a canvas of doubles must keep every digit.
    using Real = std::conditional_t<sizeof(Pixel) == 8, double, float>;
    constexpr Real per_level = Real(1) / white_level<Pixel>;
    const float* planes[] = {sum.plane(red), sum.plane(green), sum.plane(blue), sum.plane(alpha)};
    for (int x = begin; x < end; ++x) {
        Pixel* pixel = pixels + x * channels;
        Real share = unit_clipped(planes[alpha][x]);
        if constexpr (channels > colors) {
            const Real opacity = share + (1 - share) * per_level * pixel[colors];
            share = opacity > 0 ? share / opacity : 0;
            pixel[colors] = as_pixel<Pixel>(opacity);
        }
        for (int c = 0; c < colors; ++c)
            pixel[c] = as_pixel<Pixel>(share * planes[c][x] + (1 - share) * per_level * pixel[c]);
    }
    for (int x = begin; x < end; ++x) mask[x] = planes[alpha][x] >= 1;
}

}  // namespace

template <typename Pixel>
void draw(std::span<const Layer> layers, const Layer* matte, bool is_squared, const Canvas<Pixel>& canvas) {
    std::vector<std::vector<Facet>> facets;
    for (const Layer& layer : layers) facets.push_back(facets_of(layer));
    const std::vector<Facet> matte_facets = matte ? facets_of(*matte) : std::vector<Facet>();
    constexpr std::array writers{write_row<1, Pixel>, write_row<2, Pixel>, write_row<3, Pixel>,
                                 write_row<4, Pixel>};
    const Size size = canvas.size;
    parallel_for(size.height, std::max(pixels_per_task / size.width, 1),
                 [&](std::size_t top, std::size_t end) {
                     RowSum sum(size.width);
                     for (int y = int(top); y < int(end); ++y) {
                         sum.clear();
                         if (matte)
                             sum.add(*matte, matte_facets, y, alpha, 1);
                         else
                             std::fill_n(sum.plane(alpha), size.width, 1.0f);
                         const auto [left, right] = sum.extent_of_matte(size.width);
                         if (left == right) continue;
                         for (std::size_t index = 0; index < layers.size(); ++index)
                             sum.add(layers[index], facets[index], y, red, canvas.channels < 3 ? 1 : 3);
                         if (is_squared)
                             std::transform(sum.plane(red), sum.plane(alpha), sum.plane(red), square);
                         const std::size_t first = std::size_t(canvas.top + y) * canvas.width + canvas.left;
                         writers[canvas.channels - 1](
                             sum, left, right, canvas.pixels + first * canvas.channels, canvas.mask + first);
                     }
                 });
}

template <typename Pixel>
void quantize(std::span<const float> values, Pixel* pixels) {
    parallel_for(values.size(), levels_per_task, [=](std::size_t begin, std::size_t end) {
        std::transform(&values[begin], values.data() + end, pixels + begin, as_pixel<Pixel, float>);
    });
}

template void quantize(std::span<const float>, std::uint8_t*);
template void quantize(std::span<const float>, std::uint16_t*);
template void draw(std::span<const Layer>, const Layer*, bool, const Canvas<std::uint8_t>&);
template void draw(std::span<const Layer>, const Layer*, bool, const Canvas<std::uint16_t>&);
template void draw(std::span<const Layer>, const Layer*, bool, const Canvas<float>&);
template void draw(std::span<const Layer>, const Layer*, bool, const Canvas<double>&);

}  // namespace facefold::layers

#include "raster/sampler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "raster/taps.hpp"
#include "raster/window.hpp"

namespace facefold::raster {
namespace {

// All is read before anything is written, so that compilers use vectors of whatever widths fit.
template <int length, typename Value>
XSIMD_INLINE void add_scaled(const Value* values, Value scale, Value* sums) {
    Value added[length];
    unrolled<length>([&](auto i) { added[i] = sums[i] + scale * values[i]; });
    unrolled<length>([&](auto i) { sums[i] = added[i]; });
}

// Interpolation over `taps` by `taps` pixels, of interleaved channels or of several planes at once.
template <typename Pixel, int channels, int taps, int planes>
class Filter {
    using Position = typename Sampler<Pixel>::Position;
    using Value = typename Sampler<Pixel>::Value;
    using Points = typename Sampler<Pixel>::Points;
    using Gradients = typename Sampler<Pixel>::Gradients;
    using Stack = typename Sampler<Pixel>::Stack;
    using Offset = xsimd::as_integer_t<Value>;
    using Lanes = Batch<Value>;
    static constexpr int lanes = Lanes::size, depth = channels * planes;
    static constexpr bool uses_windows =
        has_windows && channels == 1 && taps == 2 && std::is_same_v<Pixel, float>;
    // Taps before the pixel at or left of the position, and values that a gather may read past its last.
    static constexpr int lead = (taps - 1) / 2, overrun = 16 / sizeof(Pixel);
    static constexpr int pixels_per_line = 64 / (channels * sizeof(Pixel));
    static constexpr Position rounding = taps == 1 ? Position(0.5) : Position(0);

    struct Footprints {
        alignas(64) Offset offsets[block_size];  // of the first tap; negative unless all can be read in place
        alignas(64) Value across[block_size], down[block_size];
        alignas(64) int columns[block_size], rows[block_size];  // of the first tap, for windows
    };

  public:
    Filter(const ImageView<Pixel>& image, Border border)
        : pixels_(image.pixels), width_(image.size.width), height_(image.size.height), border_(border) {}

    void read(Points points, Planes<Value>& values) const {
        Footprints footprints;
        locate(points, footprints);
        read(pixels_, points, footprints, values);
    }

    bool write(Points points, Pixel* pixels, Stack stack) const {
        Footprints footprints;
        locate(points, footprints);
        Planes<Value> values;
        bool finite = true;
        for (std::size_t first = 0; first < stack.planes; first += planes) {
            read(pixels_ + first * length(), points, footprints, values);
            for (int plane = 0; plane < planes; ++plane, pixels += stack.stride) {
                if constexpr (planes == 1)
                    interleave<Pixel, channels>(values, points.count, pixels);
                else
                    std::copy_n(values.channel[plane], points.count, pixels);
            }
            if constexpr (std::is_floating_point_v<Pixel>) finite &= all_finite<depth>(values, points.count);
        }
        return finite;
    }

    void backward(Points points, const Value* cotangents, Stack stack, Gradients gradients) const {
        Footprints footprints;
        locate(points, footprints);
        Planes<Value> split;
        for (int channel = 0; channel < depth; ++channel)
            std::fill_n(split.channel[channel] + whole_vectors(points.count) - block_slack, block_slack, 0);
        for (std::size_t first = 0; first < stack.planes; first += planes) {
            const Pixel* image = pixels_ + first * length();
            for (int plane = 0; plane < planes; ++plane, cotangents += stack.stride)
                for (int i = 0; i < points.count; ++i)
                    for (int channel = 0; channel < channels; ++channel)
                        split.channel[plane + channel][i] = cotangents[i * channels + channel];
            Waiting waiting;
            for (int at = 0; at < points.count; at += lanes) {
                at = backward_in_place(in_place(image, footprints), footprints, split, at, points.count,
                                       gradients, waiting);
                for (int i = at; i < std::min(at + lanes, points.count); ++i) {
                    backward_near_border(image, points, i, split, gradients);
                    footprints.offsets[i] = -1;
                }
            }
            if (!gradients.image) continue;
            if (uses_windows && waiting.count < points.count)
                splat_some(footprints, split, waiting, gradients.image);
            else
                splat(footprints, split, points.count, gradients.image);
            gradients.image += planes * length();
        }
    }

  private:
    // Where each point's taps are: in the image, or in copies of those near its border.
    struct Patches {
        const Pixel* pixels;
        int stride, size;  // of a row, and of a plane
        const Offset* offsets;
        bool are_copies;
    };

    // The points of a block that no window has added to the image's gradient.
    struct Waiting {
        alignas(64) Offset points[block_size + lanes];
        int count = 0;
    };

    Patches in_place(const Pixel* image, const Footprints& footprints) const {
        return {image, width_ * channels, length(), footprints.offsets, false};
    }

    XSIMD_INLINE static auto window_at(const Patches& patches, const Footprints& footprints, int at) {
        if constexpr (uses_windows)
            return patches.are_copies ? RowWindow()
                                      : RowWindow(footprints.columns + at, footprints.rows + at,
                                                  patches.stride, patches.size);
        else
            return false;
    }

    // Calls visit(row, values[plane][tap * channels + channel]) for each row of a vector's taps.
    XSIMD_INLINE static void visit_taps(const Patches& patches, const auto& window, int at,
                                        const auto& visit) {
        if constexpr (uses_windows)
            if (window) {
                const auto found = window.template read<planes>(patches.pixels);
                return unrolled<taps>([&](auto row) { visit(row, found[row]); });
            }
        unrolled<taps>([&](auto row) {
            std::array<std::array<Lanes, taps * channels>, planes> found;
            unrolled<planes>([&](auto plane) {
                const Pixel* start = patches.pixels + plane * patches.size + row * patches.stride;
                found[plane] = gather_values<taps * channels>(start, patches.offsets + at);
            });
            visit(row, found);
        });
    }

    int length() const { return width_ * channels * height_; }

    void read(const Pixel* image, Points points, Footprints& footprints, Planes<Value>& values) const {
        // Callers read whole blocks of slack, which narrow vectors may not reach the end of.
        const int tail = std::max(whole_vectors(points.count) - block_slack, 0);
        for (int channel = 0; channel < depth; ++channel)
            std::fill_n(values.channel[channel] + tail, block_slack, 0);
        for (int at = 0; at < points.count; at += lanes) {
            at = blend(in_place(image, footprints), footprints, at, points.count, values);
            if (at < points.count) read_near_border(image, points, at, footprints, values);
        }
    }

    FACEFOLD_FLATTEN void locate(Points points, Footprints& __restrict footprints) const {
        const int width = width_, height = height_, count = whole_vectors(points.count);
        const int last_offset = (width * (height - taps + 1) - taps) * channels - overrun;
        // Held near the image, unless `whole_and_fraction` can do without that.
        alignas(64) Position bounded[2][block_size];
        const auto bound = [&](const Position* from, int length, Position* to) -> const Position* {
            if (!std::is_same_v<Position, Value> && taps > 1) return from;
            const Batch<Position> low(-1), high(static_cast<Position>(length));
            for (int i = 0; i < count; i += Batch<Position>::size) {
                const auto place = Batch<Position>::load_unaligned(from + i);
                min(max(taps == 1 ? place + rounding : place, low), high).store_aligned(to + i);
            }
            return to;
        };
        const Position *xs = bound(points.x, width, bounded[0]), *ys = bound(points.y, height, bounded[1]);
        // A plain loop, since it mixes types of several widths. Compilers vectorise it.
        for (int i = 0; i < count; ++i) {
            const auto [left, across] = whole_and_fraction<Value>(xs[i]);
            const auto [top, down] = whole_and_fraction<Value>(ys[i]);
            // Unsigned, so that they may wrap.
            const unsigned column = unsigned(left) - lead, row = unsigned(top) - lead,
                           offset = (row * width + column) * channels;
            const unsigned margins =
                column | row | (width - taps - column) | (height - taps - row) | (last_offset - offset);
            footprints.offsets[i] = static_cast<int>(offset) | (static_cast<int>(margins) >> 31);
            footprints.across[i] = across, footprints.down[i] = down;
            if constexpr (uses_windows) footprints.columns[i] = left, footprints.rows[i] = top;
        }
    }

    // Returns where it stopped: at `end`, or at the first vector with a negative offset.
    FACEFOLD_FLATTEN static int blend(const Patches& given, const Footprints& footprints, int at, int end,
                                      Planes<Value>& values) {
        const Patches patches = given;
        for (; at < end && none(Batch<Offset>::load_aligned(patches.offsets + at) < Offset(0)); at += lanes) {
            // The next row of output will want the rows below, and a slanting path defeats the hardware's
            // guess.
            for (int lane = 0; lane < lanes; lane += pixels_per_line)
                prefetch(
                    patches.pixels +
                    std::min<Offset>(patches.offsets[at + lane] + (taps + 1) * patches.stride, patches.size));
            blend_vector(patches, footprints, at, values);
        }
        return at;
    }

    static void blend_vector(Patches patches, const Footprints& footprints, int at, Planes<Value>& values) {
        const auto across = tap_weights<taps>(Lanes::load_aligned(footprints.across + at));
        const auto down = tap_weights<taps>(Lanes::load_aligned(footprints.down + at));
        std::array<Lanes, depth> sums;
        visit_taps(patches, window_at(patches, footprints, at), at, [&](auto row, const auto& found) {
            unrolled<depth>([&](auto channel) {
                const Lanes* values_of = &found[channel / channels][channel % channels];
                Lanes sum = across[0] * values_of[0];
                for (int tap = 1; tap < taps; ++tap) sum = fma(across[tap], values_of[tap * channels], sum);
                sums[channel] = row == 0 ? down[0] * sum : fma(down[row], sum, sums[channel]);
            });
        });
        unrolled<depth>([&](auto channel) { sums[channel].store_aligned(values.channel[channel] + at); });
    }

    // Copies each lane's taps, wherever the border puts them, and blends the copies.
    void read_near_border(const Pixel* image, Points points, int at, Footprints& footprints,
                          Planes<Value>& values) const {
        constexpr int patch_size = taps * taps * channels, plane_size = lanes * patch_size;
        Pixel copies[planes * plane_size + overrun] = {};
        alignas(64) Value shares[lanes] = {};
        alignas(64) Offset offsets[block_size];
        for (int lane = 0; lane < lanes; ++lane) {
            offsets[at + lane] = lane * patch_size;
            if (at + lane >= points.count) continue;
            const Position x = points.x[at + lane], y = points.y[at + lane];
            shares[lane] = share_inside(x, width_) * share_inside(y, height_);
            if (shares[lane] == 0) continue;
            const int column = first_tap(x, width_, footprints.across[at + lane]);
            const int row = first_tap(y, height_, footprints.down[at + lane]);
            for (int tap = 0; tap < taps * taps; ++tap) {
                const int pixel =
                    within(row + tap / taps, height_) * width_ + within(column + tap % taps, width_);
                for (int plane = 0; plane < planes; ++plane)
                    std::memcpy(copies + plane * plane_size + lane * patch_size + tap * channels,
                                image + plane * length() + pixel * channels, channels * sizeof(Pixel));
            }
        }
        blend({copies, taps * channels, plane_size, offsets, true}, footprints, at, at + lanes, values);
        for (int channel = 0; channel < depth; ++channel) {
            Value* blended = values.channel[channel] + at;
            (Lanes::load_aligned(blended) * Lanes::load_aligned(shares)).store_aligned(blended);
        }
    }

    // Returns where it stopped, as `blend` does. Of the image's gradient it adds only what windows can.
    FACEFOLD_FLATTEN static int backward_in_place(Patches patches, const Footprints& footprints,
                                                  const Planes<Value>& cotangents, int at, int end,
                                                  Gradients gradients, Waiting& waiting) {
        for (; at < end && none(Batch<Offset>::load_aligned(footprints.offsets + at) < Offset(0));
             at += lanes) {
            const auto load = [&](const Value* values) { return Lanes::load_aligned(values + at); };
            const Lanes right = load(footprints.across), below = load(footprints.down);
            const auto window = window_at(patches, footprints, at);
            std::array<Lanes, depth> given;
            unrolled<depth>([&](auto channel) { given[channel] = load(cotangents.channel[channel]); });
            if constexpr (uses_windows) {
                const Batch<Offset> numbers = lane_numbers<Offset>() + at;
                auto left_over = numbers < Batch<Offset>(end);
                if (window && gradients.image)
                    left_over = left_over & window.template add<planes>(given, right, below, gradients.image);
                compress(numbers, left_over).store_unaligned(waiting.points + waiting.count);
                waiting.count += std::popcount(left_over.mask());
            }
            if (!gradients.x) continue;
            const auto across = tap_weights<taps>(right), across_rate = tap_derivatives<taps>(right);
            const auto down = tap_weights<taps>(below), down_rate = tap_derivatives<taps>(below);
            Lanes by_x = Lanes::load_unaligned(gradients.x + at),
                  by_y = Lanes::load_unaligned(gradients.y + at);
            visit_taps(patches, window, at, [&](auto row, const auto& found) {
                Lanes value(0), rate(0);
                unrolled<taps>([&](auto tap) {
                    Lanes product(0);
                    for (int channel = 0; channel < depth; ++channel)
                        product = fma(found[channel / channels][tap * channels + channel % channels],
                                      given[channel], product);
                    value = fma(across[tap], product, value), rate = fma(across_rate[tap], product, rate);
                });
                by_x = fma(down[row], rate, by_x), by_y = fma(down_rate[row], value, by_y);
            });
            by_x.store_unaligned(gradients.x + at), by_y.store_unaligned(gradients.y + at);
        }
        return at;
    }

    void splat_some(const Footprints& footprints, const Planes<Value>& cotangents, const Waiting& waiting,
                    Value* image) const {
        Footprints some;
        Planes<Value> values;
        for (int to = 0; to < whole_vectors(waiting.count); ++to) {
            const Offset from = to < waiting.count ? waiting.points[to] : 0;
            some.offsets[to] = footprints.offsets[from];
            some.across[to] = footprints.across[from], some.down[to] = footprints.down[from];
            for (int channel = 0; channel < depth; ++channel)
                values.channel[channel][to] = cotangents.channel[channel][from];
        }
        splat(some, values, waiting.count, image);
    }

    // The transpose of `blend`, for the points whose offsets are not negative.
    FACEFOLD_FLATTEN void splat(const Footprints& footprints, const Planes<Value>& cotangents, int count,
                                Value* image) const {
        const std::size_t stride = width_ * channels, plane_size = length();
        constexpr int span = taps * channels, quads = (planes * span + 3) / 4;
        // What each point adds to a row of its taps, before that row's weight.
        alignas(64) Value records[block_size][4 * quads], down[taps][block_size];
        for (int at = 0; at < count; at += lanes) {
            const auto across = tap_weights<taps>(Lanes::load_aligned(footprints.across + at));
            const auto weights = tap_weights<taps>(Lanes::load_aligned(footprints.down + at));
            unrolled<taps>([&](auto row) { weights[row].store_aligned(down[row] + at); });
            unrolled<quads>([&](auto quad) {
                const auto field = [&](int place) {
                    const int index = 4 * quad + place;
                    if (index >= planes * span) return Lanes(0);
                    return across[index % span / channels] *
                           Lanes::load_aligned(cotangents.channel[index / span + index % channels] + at);
                };
                scatter_records<Value>({field(0), field(1), field(2), field(3)},
                                       [&](std::size_t lane) { return records[at + lane] + 4 * quad; });
            });
        }
        // A row of three channels is padded with zeros to whole vectors, which `overrun` leaves room for.
        constexpr int added = planes == 1 && span > 4 ? 4 * quads : span;
        // Neighbours' taps overlap, and a load waits on a store that it half overlaps. So they take turns.
        constexpr int passes = 4;
        for (int pass = 0; pass < passes; ++pass)
            for (int i = pass; i < count; i += passes) {
                const Offset offset = footprints.offsets[i];
                if (offset < 0) continue;
                unrolled<taps>([&](auto row) {
                    const Value weight = down[row][i];
                    Value* const line = image + offset + row * stride;
                    unrolled<planes>([&](auto plane) {
                        add_scaled<added>(records[i] + plane * span, weight, line + plane * plane_size);
                    });
                });
            }
    }

    // A point's taps along one axis.
    struct Axis {
        std::array<int, taps> pixels;
        std::array<Value, taps> weights, derivatives;
    };

    // Where the value has a kink, derivatives are taken from the right.
    Axis taps_along(Position position, int length) const {
        Value fraction;
        const int first = first_tap(position, length, fraction);
        const Value share = share_inside(position, length);
        const auto is_from = [&](int low, int high) { return position >= low && position < high; };
        const int fade =
            border_ == Border::zero && taps > 1 ? is_from(-1, 0) - is_from(length - 1, length) : 0;
        Axis axis{{}, tap_weights<taps>(fraction), tap_derivatives<taps>(fraction)};
        for (int tap = 0; tap < taps; ++tap) {
            axis.pixels[tap] = within(first + tap, length);
            axis.derivatives[tap] = is_from(0, length - 1) ? axis.derivatives[tap] : fade * axis.weights[tap];
            axis.weights[tap] *= share;
        }
        return axis;
    }

    void backward_near_border(const Pixel* image, Points points, int i, const Planes<Value>& cotangents,
                              Gradients gradients) const {
        const Axis across = taps_along(points.x[i], width_), down = taps_along(points.y[i], height_);
        for (int row = 0; row < taps; ++row)
            for (int tap = 0; tap < taps; ++tap) {
                const int offset = (down.pixels[row] * width_ + across.pixels[tap]) * channels;
                Value product = 0;
                for (int channel = 0; channel < depth; ++channel) {
                    const int place = offset + (planes == 1 ? channel : channel * length());
                    const Value cotangent = cotangents.channel[channel][i];
                    if (gradients.image)
                        gradients.image[place] += down.weights[row] * across.weights[tap] * cotangent;
                    product += cotangent * image[place];
                }
                if (!gradients.x) continue;
                gradients.x[i] += product * down.weights[row] * across.derivatives[tap];
                gradients.y[i] += product * down.derivatives[row] * across.weights[tap];
            }
    }

    int first_tap(Position position, int length, Value& fraction) const {
        const int beyond = border_ == Border::repeat;
        position = std::clamp<Position>(position + rounding, -beyond, length - 1 + beyond);
        const int whole = static_cast<int>(position + beyond) - beyond;
        fraction = static_cast<Value>(position - static_cast<Position>(whole));
        return whole - lead;
    }

    int within(int pixel, int length) const {
        return border_ == Border::repeat ? (pixel + taps * length) % length
                                         : std::clamp(pixel, 0, length - 1);
    }

    // The image fades to zero over the pixel beyond its last, as if it were padded with zeros.
    Value share_inside(Position position, int length) const {
        if (border_ != Border::zero) return 1;
        if constexpr (taps == 1)
            return position + rounding >= 0 && position + rounding < static_cast<Position>(length);
        return static_cast<Value>(
            std::clamp<Position>(std::min(position + 1, static_cast<Position>(length) - position), 0, 1));
    }

    const Pixel* const pixels_;
    const int width_, height_;
    const Border border_;
};

template <typename Pixel, typename Body>
void with_filter(const ImageView<Pixel>& image, Sampling sampling, std::size_t planes, const Body& body) {
    const auto with_taps = [&](auto channels, auto together) {
        switch (sampling.interpolation) {
            case Interpolation::nearest:
                return body(Filter<Pixel, channels, 1, together>(image, sampling.border));
            case Interpolation::bilinear:
                return body(Filter<Pixel, channels, 2, together>(image, sampling.border));
            case Interpolation::bicubic:
                return body(Filter<Pixel, channels, 4, together>(image, sampling.border));
        }
    };
    // A network's images are mostly three planes of floats.
    if constexpr (std::is_same_v<Pixel, float>)
        if (image.channels == 1 && planes % 3 == 0) return with_taps(constant<1>, constant<3>);
    with_constant_channels(image.channels, [&](auto channels) { with_taps(channels, constant<1>); });
}

}  // namespace

template <typename Pixel>
void Sampler<Pixel>::read(Points points, Planes<Value>& values) const {
    with_filter(image_, sampling_, 1, [&](const auto& filter) { filter.read(points, values); });
}

template <typename Pixel>
bool Sampler<Pixel>::write(Points points, Pixel* pixels, Stack stack) const {
    bool finite = true;
    with_filter(image_, sampling_, stack.planes,
                [&](const auto& filter) { finite = filter.write(points, pixels, stack); });
    return finite;
}

template <typename Pixel>
void Sampler<Pixel>::backward(Points points, const Value* cotangents, Stack stack,
                              Gradients gradients) const {
    if constexpr (std::is_floating_point_v<Pixel>)
        with_filter(image_, sampling_, stack.planes,
                    [&](const auto& filter) { filter.backward(points, cotangents, stack, gradients); });
}

template <typename Pixel>
void Sampler<Pixel>::mark_inside(Points points, bool* inside) const {
    const Position margin =
        sampling_.interpolation == Interpolation::nearest ? Position(0.5) : Position(1e-3);
    const Position right = static_cast<Position>(image_.size.width - 1) + margin;
    const Position bottom = static_cast<Position>(image_.size.height - 1) + margin;
    for (int i = 0; i < points.count; ++i)
        inside[i] = (points.x[i] >= -margin) & (points.x[i] < right) & (points.y[i] >= -margin) &
                    (points.y[i] < bottom);
}

template class Sampler<std::uint8_t>;
template class Sampler<std::uint16_t>;
template class Sampler<float>;
template class Sampler<double>;

}  // namespace facefold::raster

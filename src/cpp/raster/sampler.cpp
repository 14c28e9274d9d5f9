#include "raster/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "support/magnitude.hpp"
#include "support/records.hpp"

namespace facefold::raster {
namespace {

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

// `count` consecutive values from each lane's address.
template <typename Pixel, std::size_t count, typename Address>
XSIMD_INLINE auto gather_values(const Address& address) {
    using Value = typename Sampler<Pixel>::Value;
    constexpr std::size_t per_word = sizeof(Value) / sizeof(Pixel), per_record = 4 * per_word;
    std::array<Batch<Value>, count> values;
    unrolled<(count + per_record - 1) / per_record>([&](auto record) {
        constexpr std::size_t first = record * per_record, here = std::min(per_record, count - first);
        const auto words = gather_records<Value, (here + per_word - 1) / per_word>(
            [&](std::size_t lane) { return address(lane) + first; });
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

// All is read before anything is written, so that compilers use vectors of whatever widths fit.
template <int length, typename Value>
XSIMD_INLINE void add_scaled(const Value* values, Value scale, Value* sums) {
    Value added[length];
    unrolled<length>([&](auto i) { added[i] = sums[i] + scale * values[i]; });
    unrolled<length>([&](auto i) { sums[i] = added[i]; });
}

// Interpolation over `taps` by `taps` pixels.
template <typename Pixel, int channels, int taps>
class Filter {
    using Position = typename Sampler<Pixel>::Position;
    using Value = typename Sampler<Pixel>::Value;
    using Points = typename Sampler<Pixel>::Points;
    using Gradients = typename Sampler<Pixel>::Gradients;
    using Stack = typename Sampler<Pixel>::Stack;
    using Offset = xsimd::as_integer_t<Value>;
    using Lanes = Batch<Value>;
    static constexpr int lanes = Lanes::size;
    // Taps before the pixel at or left of the position, and values that a gather may read past its last.
    static constexpr int lead = (taps - 1) / 2, overrun = 16 / sizeof(Pixel);
    static constexpr int pixels_per_line = 64 / (channels * sizeof(Pixel));
    static constexpr Position rounding = taps == 1 ? Position(0.5) : Position(0);

    struct Footprints {
        alignas(64) Offset offsets[block_size];  // of the first tap; negative unless all can be read in place
        alignas(64) Value across[block_size], down[block_size];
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
        for (std::size_t plane = 0; plane < stack.planes; ++plane, pixels += stack.stride) {
            read(pixels_ + plane * length(), points, footprints, values);
            interleave<Pixel, channels>(values, points.count, pixels);
            if constexpr (std::is_floating_point_v<Pixel>)
                finite &= all_within(std::span<const Pixel>(pixels, points.count * channels),
                                     std::numeric_limits<Pixel>::max());
        }
        return finite;
    }

    void backward(Points points, const Value* cotangents, Stack stack, Gradients gradients) const {
        Footprints footprints;
        locate(points, footprints);
        Planes<Value> split;
        for (int channel = 0; channel < channels; ++channel)
            std::fill_n(split.channel[channel] + whole_vectors(points.count) - block_slack, block_slack, 0);
        for (std::size_t plane = 0; plane < stack.planes; ++plane, cotangents += stack.stride) {
            const Pixel* image = pixels_ + plane * length();
            for (int i = 0; i < points.count; ++i)
                for (int channel = 0; channel < channels; ++channel)
                    split.channel[channel][i] = cotangents[i * channels + channel];
            for (int at = 0; at < points.count; at += lanes) {
                at = add_position_gradients(image, footprints, split, at, points.count, gradients);
                for (int i = at; i < std::min(at + lanes, points.count); ++i) {
                    backward_near_border(image, points, i, cotangents + i * channels, gradients);
                    footprints.offsets[i] = -1;
                }
            }
            if (!gradients.image) continue;
            splat(footprints, split, points.count, gradients.image);
            gradients.image += length();
        }
    }

  private:
    struct Patches {
        const Pixel* pixels;
        int stride, size;
        const Offset* offsets;
    };

    int length() const { return width_ * channels * height_; }

    void read(const Pixel* image, Points points, Footprints& footprints, Planes<Value>& values) const {
        // Callers read whole blocks of slack, which narrow vectors may not reach the end of.
        const int tail = std::max(whole_vectors(points.count) - block_slack, 0);
        for (int channel = 0; channel < channels; ++channel)
            std::fill_n(values.channel[channel] + tail, block_slack, 0);
        const Patches in_place{image, width_ * channels, length(), footprints.offsets};
        for (int at = 0; at < points.count; at += lanes) {
            at = blend(in_place, footprints, at, points.count, values);
            if (at < points.count) read_near_border(image, points, at, footprints, values);
        }
    }

    void locate(Points points, Footprints& __restrict footprints) const {
        const int width = width_, height = height_, count = whole_vectors(points.count);
        const int last_offset = (width * (height - taps + 1) - taps) * channels - overrun;
        alignas(64) Position xs[block_size], ys[block_size];
        const auto bound = [&](const Position* from, int length, Position* to) {
            const Batch<Position> low(-1), high(static_cast<Position>(length));
            for (int i = 0; i < count; i += Batch<Position>::size) {
                const auto place = Batch<Position>::load_unaligned(from + i);
                min(max(taps == 1 ? place + rounding : place, low), high).store_aligned(to + i);
            }
        };
        bound(points.x, width, xs), bound(points.y, height, ys);
        // A plain loop, since it mixes types of several widths. Compilers vectorise it.
        for (int i = 0; i < count; ++i) {
            const Position x = xs[i], y = ys[i];
            const int left = static_cast<int>(x + 1) - 1, top = static_cast<int>(y + 1) - 1;
            const int column = left - lead, row = top - lead;
            const int offset = (row * width + column) * channels;
            // All ones if any of the four margins is negative.
            footprints.offsets[i] =
                offset | ((column | row | (width - taps - column) | (last_offset - offset)) >> 31);
            footprints.across[i] = static_cast<Value>(x - static_cast<Position>(left));
            footprints.down[i] = static_cast<Value>(y - static_cast<Position>(top));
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
        const auto row_of = [&](std::size_t row) {
            const Pixel* start = patches.pixels + row * patches.stride;
            return gather_values<Pixel, taps * channels>(
                [&](std::size_t lane) { return start + patches.offsets[at + lane]; });
        };
        std::array<Lanes, channels> sums;
        if constexpr (taps == 1) {
            sums = row_of(0);
        } else {
            const auto across = tap_weights<taps>(Lanes::load_aligned(footprints.across + at));
            const auto down = tap_weights<taps>(Lanes::load_aligned(footprints.down + at));
            unrolled<taps>([&](auto row) {
                const auto found = row_of(row);
                unrolled<channels>([&](auto channel) {
                    Lanes sum = across[0] * found[channel];
                    for (int tap = 1; tap < taps; ++tap)
                        sum = fma(across[tap], found[tap * channels + channel], sum);
                    sums[channel] = row == 0 ? down[0] * sum : fma(down[row], sum, sums[channel]);
                });
            });
        }
        unrolled<channels>([&](auto channel) { sums[channel].store_aligned(values.channel[channel] + at); });
    }

    // Copies each lane's taps, wherever the border puts them, and blends the copies.
    void read_near_border(const Pixel* image, Points points, int at, Footprints& footprints,
                          Planes<Value>& values) const {
        constexpr int patch_size = taps * taps * channels;
        Pixel copies[lanes * patch_size + overrun] = {};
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
                std::memcpy(copies + lane * patch_size + tap * channels, image + pixel * channels,
                            channels * sizeof(Pixel));
            }
        }
        blend({copies, taps * channels, lanes * patch_size, offsets}, footprints, at, at + lanes, values);
        for (int channel = 0; channel < channels; ++channel) {
            Value* blended = values.channel[channel] + at;
            (Lanes::load_aligned(blended) * Lanes::load_aligned(shares)).store_aligned(blended);
        }
    }

    // Returns where it stopped, as `blend` does.
    FACEFOLD_FLATTEN int add_position_gradients(const Pixel* image, const Footprints& footprints,
                                                const Planes<Value>& cotangents, int at, int end,
                                                Gradients gradients) const {
        const std::size_t stride = width_ * channels;
        for (; at < end && none(Batch<Offset>::load_aligned(footprints.offsets + at) < Offset(0));
             at += lanes) {
            if (!gradients.x) continue;
            const Lanes right = Lanes::load_aligned(footprints.across + at),
                        below = Lanes::load_aligned(footprints.down + at);
            const auto across = tap_weights<taps>(right), across_rate = tap_derivatives<taps>(right);
            const auto down = tap_weights<taps>(below), down_rate = tap_derivatives<taps>(below);
            Lanes by_x = Lanes::load_unaligned(gradients.x + at),
                  by_y = Lanes::load_unaligned(gradients.y + at);
            unrolled<taps>([&](auto row) {
                const Pixel* start = image + row * stride;
                const auto found = gather_values<Pixel, taps * channels>(
                    [&](std::size_t lane) { return start + footprints.offsets[at + lane]; });
                Lanes value(0), rate(0);
                unrolled<taps>([&](auto tap) {
                    Lanes product(0);
                    for (int channel = 0; channel < channels; ++channel)
                        product = fma(found[tap * channels + channel],
                                      Lanes::load_aligned(cotangents.channel[channel] + at), product);
                    value = fma(across[tap], product, value), rate = fma(across_rate[tap], product, rate);
                });
                by_x = fma(down[row], rate, by_x), by_y = fma(down_rate[row], value, by_y);
            });
            by_x.store_unaligned(gradients.x + at), by_y.store_unaligned(gradients.y + at);
        }
        return at;
    }

    // The transpose of `blend`, for the points whose offsets are not negative.
    FACEFOLD_FLATTEN void splat(const Footprints& footprints, const Planes<Value>& cotangents, int count,
                                Value* image) const {
        constexpr int length = taps * channels, quads = (length + 3) / 4;
        // What each point adds to a row of its taps, before that row's weight.
        alignas(64) Value records[block_size][4 * quads], down[taps][block_size];
        for (int at = 0; at < count; at += lanes) {
            const auto across = tap_weights<taps>(Lanes::load_aligned(footprints.across + at));
            const auto weights = tap_weights<taps>(Lanes::load_aligned(footprints.down + at));
            unrolled<taps>([&](auto row) { weights[row].store_aligned(down[row] + at); });
            unrolled<quads>([&](auto quad) {
                const auto field = [&](int place) {
                    const int index = std::min<int>(4 * quad + place, length - 1);
                    return across[index / channels] *
                           Lanes::load_aligned(cotangents.channel[index % channels] + at);
                };
                scatter_records<Value>({field(0), field(1), field(2), field(3)},
                                       [&](std::size_t lane) { return records[at + lane] + 4 * quad; });
            });
        }
        // Neighbours' taps overlap, and a load waits on a store that it half overlaps. So they take turns.
        constexpr int turns = 4;
        const std::size_t stride = width_ * channels;
        for (int turn = 0; turn < turns; ++turn)
            for (int i = turn; i < count; i += turns) {
                const Offset offset = footprints.offsets[i];
                if (offset < 0) continue;
                unrolled<taps>([&](auto row) {
                    add_scaled<length>(records[i], down[row][i], image + offset + row * stride);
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

    void backward_near_border(const Pixel* image, Points points, int i, const Value* cotangent,
                              Gradients gradients) const {
        const Axis across = taps_along(points.x[i], width_), down = taps_along(points.y[i], height_);
        for (int row = 0; row < taps; ++row)
            for (int tap = 0; tap < taps; ++tap) {
                const int offset = (down.pixels[row] * width_ + across.pixels[tap]) * channels;
                if (gradients.image)
                    add_scaled<channels>(cotangent, down.weights[row] * across.weights[tap],
                                         gradients.image + offset);
                if (!gradients.x) continue;
                const Value product =
                    std::inner_product(cotangent, cotangent + channels, image + offset, Value(0));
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

template <typename Body>
auto with_constant_channels(int channels, const Body& body) {
    switch (channels) {
        case 1:
            return body(std::integral_constant<int, 1>{});
        case 2:
            return body(std::integral_constant<int, 2>{});
        case 3:
            return body(std::integral_constant<int, 3>{});
        default:
            return body(std::integral_constant<int, 4>{});
    }
}

template <typename Pixel, typename Body>
void with_filter(const ImageView<Pixel>& image, Sampling sampling, const Body& body) {
    with_constant_channels(image.channels, [&](auto channels) {
        switch (sampling.interpolation) {
            case Interpolation::nearest:
                return body(Filter<Pixel, channels, 1>(image, sampling.border));
            case Interpolation::bilinear:
                return body(Filter<Pixel, channels, 2>(image, sampling.border));
            case Interpolation::bicubic:
                return body(Filter<Pixel, channels, 4>(image, sampling.border));
        }
    });
}

}  // namespace

template <typename Pixel>
void Sampler<Pixel>::read(Points points, Planes<Value>& values) const {
    with_filter(image_, sampling_, [&](const auto& filter) { filter.read(points, values); });
}

template <typename Pixel>
bool Sampler<Pixel>::write(Points points, Pixel* pixels, Stack stack) const {
    bool finite = true;
    with_filter(image_, sampling_, [&](const auto& filter) { finite = filter.write(points, pixels, stack); });
    return finite;
}

template <typename Pixel>
void Sampler<Pixel>::backward(Points points, const Value* cotangents, Stack stack,
                              Gradients gradients) const {
    if constexpr (std::is_floating_point_v<Pixel>)
        with_filter(image_, sampling_,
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

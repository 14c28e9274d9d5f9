// Neighbouring points of a bilinear warp touch a few short rows of the image. With AVX-512 it is quicker to
// move those rows whole, and permute them, than to move each point's pixels apart.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "support/lanes.hpp"

namespace facefold::raster {

inline constexpr bool has_windows = XSIMD_WITH_AVX512F;

#if XSIMD_WITH_AVX512F
// The rows of a plane of floats, two vectors wide, that hold a square of four pixels for each of 16 points.
class RowWindow {
    using Lanes = Batch<float>;
    using Indices = Batch<int>;
    static constexpr int lanes = Lanes::size, width = 2 * lanes;
    static constexpr int most_rows = 8;  // beyond which gathering is as quick

  public:
    RowWindow() = default;

    // Tries the window that four of the squares span, given their top left pixels, which lie within a plane
    // of this size.
    XSIMD_INLINE RowWindow(const int* xs, const int* ys, int stride, int plane_size)
        : stride_(stride), plane_size_(plane_size) {
        const int left = std::min(xs[0], xs[lanes - 1]), right = xs[0] + xs[lanes - 1] - left;
        const int top = std::min({ys[0], ys[lanes / 3], ys[2 * lanes / 3], ys[lanes - 1]}),
                  bottom = std::max({ys[0], ys[lanes / 3], ys[2 * lanes / 3], ys[lanes - 1]});
        columns_ = Indices::load_aligned(xs) - left, rows_ = Indices::load_aligned(ys) - top;
        corner_ = top * stride + left, height_ = bottom - top + 2, spare_ = width - 2 - (right - left);
        const int after = plane_size - (bottom + 1) * stride - left - width;
        const int margins = (corner_ - lanes) | after | spare_ | (most_rows - height_);
        holds_all_ = none((columns_ | (right - left - columns_) | rows_ | (bottom - top - rows_) | margins) <
                          Indices(0));
    }

    explicit operator bool() const { return holds_all_; }

    // Entry [row][plane][column] of each square.
    template <int planes>
    XSIMD_INLINE auto read(const float* pixels) const {
        // If there is room, the window slides left to the start of a cache line.
        const float* next = pixels + corner_;
        const int slide =
            std::min<int>(reinterpret_cast<std::uintptr_t>(next) / sizeof(float) % lanes, spare_);
        Indices columns = columns_ + slide, rows = rows_;
        next -= slide;
        // A lane holds its column until its row comes by, and then its value.
        std::array<std::array<std::array<Lanes, 2>, planes>, 2> squares;
        for (auto& row : squares)
            row.fill({xsimd::bitwise_cast<float>(columns), xsimd::bitwise_cast<float>(columns + 1)});
        Lanes line[planes][2];
        const auto next_line = [&] {
            unrolled<2 * planes>([&](auto i) {
                line[i / 2][i % 2] = Lanes::load_unaligned(next + i / 2 * plane_size_ + i % 2 * lanes);
            });
            next += stride_;
        };
        const auto look_up = [&](auto& row) {
            unrolled<2 * planes>([&](auto i) {
                Lanes& value = row[i / 2][i % 2];
                value = _mm512_mask2_permutex2var_ps(line[i / 2][0], _mm512_castps_si512(value),
                                                     rows == Indices(0), line[i / 2][1]);
            });
        };
        next_line();
        for (int left = height_ - 1; left; --left, rows -= 1)
            look_up(squares[0]), next_line(), look_up(squares[1]);
        return squares;
    }

    // Adds each point's values to its square, with bilinear weights. Only the first 15 columns take a point,
    // and only one each. It returns the points that are left over.
    template <int planes>
    XSIMD_INLINE Mask<int> add(const std::array<Lanes, planes>& values, Lanes across, Lanes down,
                               float* pixels) const {
        const Indices columns = columns_, numbers = lane_numbers<int>(), last(lanes - 1);
        // Each column's point, by a four-way search. Where the warp folds it may miss one.
        Indices quarter(0);
        for (const int lane : {4, 8, 12})
            quarter = select(permuted(columns, Indices(lane)) <= numbers, Indices(lane), quarter);
        Indices owners = quarter;
        for (const int step : {1, 2, 3})
            owners = select(permuted(columns, quarter + step) <= numbers, quarter + step, owners);
        const auto owned = ((permuted(columns, owners) == numbers) & (numbers < last)).mask();

        // A column takes from its own point, and from that of the column before.
        std::array<Lanes, planes> shares[2];
        Lanes heights[2];
        unrolled<2>([&](auto before) {
            const Indices points = before ? permuted(owners, numbers - 1) : owners;
            const auto taken = Mask<float>::from_mask(owned << before);
            const Lanes weights = before ? across : 1 - across;
            heights[before] = permuted(xsimd::to_float(rows_) + down, points);
            for (int plane = 0; plane < planes; ++plane)
                shares[before][plane] = where(taken, permuted(weights * values[plane], points));
        });
        float* line = pixels + corner_;
        for (int left = height_; left; --left, line += stride_, heights[0] -= 1, heights[1] -= 1) {
            const Lanes own = max(1 - abs(heights[0]), Lanes(0)), other = max(1 - abs(heights[1]), Lanes(0));
            unrolled<planes>([&](auto plane) {
                float* sums = line + plane * plane_size_;
                fma(own, shares[0][plane], fma(other, shares[1][plane], Lanes::load_unaligned(sums)))
                    .store_unaligned(sums);
            });
        }
        return (permuted(owners, columns) != numbers) | (columns >= last);
    }

  private:
    template <typename T>
    XSIMD_INLINE static Batch<T> permuted(Batch<T> values, Indices order) {
        return xsimd::swizzle(values, xsimd::bitwise_cast<unsigned>(order));
    }

    Indices columns_, rows_;  // of the squares, within the window
    std::ptrdiff_t stride_, plane_size_;
    int corner_, height_, spare_;  // its first pixel, its rows, and the columns that it does not need
    bool holds_all_ = false;
};
#else
struct RowWindow {
    RowWindow(auto...);
};
#endif

}  // namespace facefold::raster

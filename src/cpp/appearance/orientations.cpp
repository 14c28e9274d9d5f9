#include "appearance/orientations.hpp"

#include <algorithm>
#include <array>
#include <numbers>

#include "support/buffer.hpp"
#include "support/parallel.hpp"
#include "support/records.hpp"

namespace facefold::appearance {
namespace {

using std::size_t;
using Lanes = Batch<float>;
using Four = std::array<Lanes, cell_pixels>;

constexpr float diagonal = std::numbers::sqrt2_v<float> / 2;
// A cell gathers from a tent that reaches half a cell beyond it on each side. So each run of four pixels lies
// under the rising side of one tent, and the falling side of the one before.
constexpr std::array<float, cell_pixels> slope{0.125f, 0.375f, 0.625f, 0.875f};
constexpr size_t overhang = cell_pixels / 2;
// The neighbourhood, along each axis, whose gradient a cell is divided by.
constexpr std::array neighbourhood{1 / 27.0f, 3 / 27.0f, 6 / 27.0f, 7 / 27.0f,
                                   6 / 27.0f, 3 / 27.0f, 1 / 27.0f};
constexpr size_t reach = neighbourhood.size() / 2;
// This share of the picture's mean gradient is added to the divisor, so that plain skin stays plain.
constexpr float plain_share = 0.1f;

Lanes rising(const Four& run) {
    return slope[0] * run[0] + slope[1] * run[1] + slope[2] * run[2] + slope[3] * run[3];
}
Lanes falling(const Four& run) { return rising({run[3], run[2], run[1], run[0]}); }

// Rows of whole vectors, which start as zeros.
class Table {
  public:
    Table(size_t rows, size_t length)
        : stride_(chunk_count(length, Lanes::size) * Lanes::size),
          values_(make_buffer<float>(rows * stride_)) {
        std::fill_n(values_.get(), rows * stride_, 0.0f);
    }

    float* operator[](size_t row) const { return &values_[row * stride_]; }

  private:
    size_t stride_;
    Buffer<float> values_;
};

// Rows 2 t and 2 t + 1 become the gradient along x and y of row t of a run, or zeros beyond the picture.
void differentiate(const float* picture, size_t height, size_t width, size_t run, const Table& gradients) {
    for (size_t t = 0; t < cell_pixels; ++t) {
        float* __restrict x = gradients[2 * t] + overhang, * __restrict y = gradients[2 * t + 1] + overhang;
        const size_t row = run * cell_pixels + t - overhang;
        if (row >= height) {
            std::fill_n(x, width, 0.0f), std::fill_n(y, width, 0.0f);
            continue;
        }
        const float *above = picture + row * (width + 2), *middle = above + width + 2,
                    *below = middle + width + 2;
        for (size_t i = 0; i < width; ++i)
            x[i] = middle[i + 2] - middle[i], y[i] = below[i + 1] - above[i + 1];
    }
}

// For each orientation and column, ends the sum down the tents that are `begun`, and begins the next ones.
FACEFOLD_FLATTEN void pool_down(const Table& gradients, size_t length, const Table& begun,
                                const Table& ended) {
    for (size_t at = 0; at < length; at += Lanes::size) {
        Four x, y, threshold;
        unrolled<cell_pixels>([&](auto t) {
            x[t] = Lanes::load_aligned(gradients[2 * t] + at);
            y[t] = Lanes::load_aligned(gradients[2 * t + 1] + at);
            // A projection passes this only within 45 degrees of the gradient.
            threshold[t] = diagonal * sqrt(x[t] * x[t] + y[t] * y[t]);
        });
        const auto pool = [&](size_t o, const auto& vote) {
            const Four votes{vote(0), vote(1), vote(2), vote(3)};
            (Lanes::load_aligned(begun[o] + at) + falling(votes)).store_aligned(ended[o] + at);
            rising(votes).store_aligned(begun[o] + at);
        };
        const auto both_ways = [&](size_t o, const auto& along) {
            pool(o, [&](size_t t) { return max(along(t) - threshold[t], Lanes(0)); });
            pool(o + orientation_count / 2,
                 [&](size_t t) { return max(-along(t) - threshold[t], Lanes(0)); });
        };
        both_ways(0, [&](size_t t) { return x[t]; });
        both_ways(1, [&](size_t t) { return diagonal * (x[t] + y[t]); });
        both_ways(2, [&](size_t t) { return y[t]; });
        both_ways(3, [&](size_t t) { return diagonal * (y[t] - x[t]); });
    }
}

// One row of cells: rows `first` on of `votes`, one for each orientation, and their sum.
FACEFOLD_FLATTEN void pool_across(const Table& sums, size_t columns, const Table& votes, size_t first,
                                  float* energy) {
    for (size_t at = 0; at < columns; at += Lanes::size) {
        Lanes total(0);
        for (size_t o = 0; o < orientation_count; ++o) {
            const auto runs_from = [&](size_t run) {
                return gather_records<float, cell_pixels>([start = sums[o] + run * cell_pixels](size_t lane) {
                    return start + lane * cell_pixels;
                });
            };
            const Lanes cells = rising(runs_from(at)) + falling(runs_from(at + 1));
            cells.store_aligned(votes[first + o] + at);
            total += cells;
        }
        total.store_aligned(energy + at);
    }
}

// Each cell's vote over the energy around it, as the square root, with the orientations interleaved.
FACEFOLD_FLATTEN void normalise(const Table& votes, const Table& energy, size_t rows, size_t columns,
                                float* cells) {
    Lanes total(0);
    for (size_t row = 0; row < rows; ++row)
        for (size_t at = 0; at < columns; at += Lanes::size)
            total +=
                where(lane_numbers<float>() < float(columns - at), Lanes::load_aligned(energy[row] + at));
    const float least = plain_share * reduce_add(total) / float(rows * columns) + 1e-20f;

    const Table blurred(1, columns + 2 * reach + Lanes::size),
        out(1, (columns + Lanes::size) * orientation_count);
    float* line = blurred[0] + reach;
    for (size_t row = 0; row < rows; ++row) {
        for (size_t at = 0; at < columns; at += Lanes::size) {
            Lanes sum(0);
            for (size_t t = 0; t < neighbourhood.size(); ++t)
                sum += neighbourhood[t] *
                       Lanes::load_aligned(energy[std::clamp(row + t, reach, rows - 1 + reach) - reach] + at);
            sum.store_unaligned(line + at);
        }
        std::fill_n(line - reach, reach, line[0]), std::fill_n(line + columns, reach, line[columns - 1]);
        for (size_t at = 0; at < columns; at += Lanes::size) {
            Lanes around(least);
            for (size_t t = 0; t < neighbourhood.size(); ++t)
                around += neighbourhood[t] * Lanes::load_unaligned(line + at + t - reach);
            const Lanes share = 1 / around;
            for (size_t first = 0; first < orientation_count; first += 4) {
                const auto value = [&](size_t o) {
                    return sqrt(Lanes::load_aligned(votes[row * orientation_count + first + o] + at) * share);
                };
                scatter_records<float>({value(0), value(1), value(2), value(3)}, [&](size_t lane) {
                    return out[0] + (at + lane) * orientation_count + first;
                });
            }
        }
        cells = std::copy_n(out[0], columns * orientation_count, cells);
    }
}

}  // namespace

void orientation_cells(std::span<const float> picture, size_t rows, size_t columns, std::span<float> cells) {
    const size_t length = (columns + 1) * cell_pixels, room = length + Lanes::size * cell_pixels;
    const Table gradients(2 * cell_pixels, length), begun(orientation_count, length),
        ended(orientation_count, room), votes(rows * orientation_count, columns), energy(rows, columns);
    for (size_t run = 0; run <= rows; ++run) {
        differentiate(picture.data(), rows * cell_pixels, columns * cell_pixels, run, gradients);
        pool_down(gradients, length, begun, ended);
        if (run) pool_across(ended, columns, votes, (run - 1) * orientation_count, energy[run - 1]);
    }
    normalise(votes, energy, rows, columns, cells.data());
}

}  // namespace facefold::appearance

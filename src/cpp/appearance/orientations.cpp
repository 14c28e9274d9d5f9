#include "appearance/orientations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "support/lanes.hpp"

namespace facefold::appearance {
namespace {

using std::size_t;
using Lanes = Batch<float>;

constexpr float diagonal = std::numbers::sqrt2_v<float> / 2;
// A cell gathers from a tent that reaches half a cell beyond it on each side.
constexpr std::array<float, 2 * cell_pixels> tent{0.125f, 0.375f, 0.625f, 0.875f,
                                                  0.875f, 0.625f, 0.375f, 0.125f};
constexpr size_t overhang = cell_pixels / 2;
// The neighbourhood, along each axis, whose gradient a cell is divided by.
constexpr std::array neighbourhood{1 / 27.0f, 3 / 27.0f, 6 / 27.0f, 7 / 27.0f,
                                   6 / 27.0f, 3 / 27.0f, 1 / 27.0f};
// This share of the picture's mean gradient is added to the divisor, so that plain skin stays plain.
constexpr float plain_share = 0.1f;

// The picture's gradients, with zeros wherever a tent hangs over its edge or a vector over a row's end.
struct Gradients {
    size_t stride;
    std::vector<float> x, y;
};

Gradients gradients_of(const float* picture, size_t height, size_t width) {
    const size_t stride = (width + 2 * overhang + Lanes::size - 1) / Lanes::size * Lanes::size;
    const std::vector<float> zeros(stride * (height + 2 * overhang));
    Gradients gradients{stride, zeros, zeros};
    for (size_t row = 0; row < height; ++row) {
        const float *above = picture + row * (width + 2), *middle = above + width + 2,
                    *below = middle + width + 2;
        float* x = &gradients.x[(row + overhang) * stride + overhang];
        float* y = &gradients.y[(row + overhang) * stride + overhang];
        for (size_t i = 0; i < width; ++i) x[i] = middle[i + 2] - middle[i];
        for (size_t i = 0; i < width; ++i) y[i] = below[i + 1] - above[i + 1];
    }
    return gradients;
}

// For each orientation, each column's sum down the tent of one row of cells: (orientation_count, stride).
void pool_down(const Gradients& gradients, size_t cell_row, float* sums) {
    const Lanes zero(0.0f);
    for (size_t column = 0; column < gradients.stride; column += Lanes::size) {
        std::array<Lanes, orientation_count> sum;
        sum.fill(zero);
        for (size_t t = 0; t < tent.size(); ++t) {
            const size_t at = (cell_row * cell_pixels + t) * gradients.stride + column;
            const Lanes x = Lanes::load_unaligned(&gradients.x[at]) * tent[t];
            const Lanes y = Lanes::load_unaligned(&gradients.y[at]) * tent[t];
            // A projection passes this only within 45 degrees of the gradient.
            const Lanes threshold = diagonal * xsimd::sqrt(x * x + y * y);
            const std::array along{x, diagonal * (x + y), y, diagonal * (y - x)};
            for (size_t o = 0; o < along.size(); ++o) {
                sum[o] += xsimd::max(along[o] - threshold, zero);
                sum[o + along.size()] -= xsimd::min(along[o] + threshold, zero);
            }
        }
        for (size_t o = 0; o < orientation_count; ++o)
            sum[o].store_unaligned(sums + o * gradients.stride + column);
    }
}

void pool_across(const float* sums, size_t stride, size_t columns, float* cells) {
    for (size_t o = 0; o < orientation_count; ++o)
        for (size_t column = 0; column < columns; ++column) {
            const float* first = sums + o * stride + column * cell_pixels;
            cells[column * orientation_count + o] = std::inner_product(tent.begin(), tent.end(), first, 0.0f);
        }
}

// Blurs (rows, columns) values down their columns, and returns them transposed.
std::vector<float> blurred_and_turned(const std::vector<float>& values, size_t rows, size_t columns) {
    constexpr size_t reach = neighbourhood.size() / 2;
    std::vector<float> turned(values.size()), line(columns);
    for (size_t row = 0; row < rows; ++row) {
        std::ranges::fill(line, 0.0f);
        for (size_t t = 0; t < neighbourhood.size(); ++t) {
            const float* source = &values[(std::clamp(row + t, reach, rows - 1 + reach) - reach) * columns];
            for (size_t i = 0; i < columns; ++i) line[i] += neighbourhood[t] * source[i];
        }
        for (size_t i = 0; i < columns; ++i) turned[i * rows + row] = line[i];
    }
    return turned;
}

void normalise(float* cells, size_t rows, size_t columns) {
    std::vector<float> energy(rows * columns);
    for (size_t i = 0; i < energy.size(); ++i)
        energy[i] = std::accumulate(cells + i * orientation_count, cells + (i + 1) * orientation_count, 0.0f);
    const float mean =
        std::accumulate(energy.begin(), energy.end(), 0.0f) / static_cast<float>(energy.size());
    energy = blurred_and_turned(blurred_and_turned(energy, rows, columns), columns, rows);
    for (float& value : energy) value = 1 / (value + plain_share * mean + 1e-20f);
    for (size_t i = 0; i < energy.size(); ++i) {
        float* cell = cells + i * orientation_count;
        const float share = energy[i];
        for (size_t o = 0; o < orientation_count; ++o) cell[o] = std::sqrt(cell[o] * share);
    }
}

}  // namespace

void orientation_cells(std::span<const float> picture, size_t rows, size_t columns, std::span<float> cells) {
    const Gradients gradients = gradients_of(picture.data(), rows * cell_pixels, columns * cell_pixels);
    std::vector<float> sums(orientation_count * gradients.stride);
    for (size_t row = 0; row < rows; ++row) {
        pool_down(gradients, row, sums.data());
        pool_across(sums.data(), gradients.stride, columns, &cells[row * columns * orientation_count]);
    }
    normalise(cells.data(), rows, columns);
}

}  // namespace facefold::appearance

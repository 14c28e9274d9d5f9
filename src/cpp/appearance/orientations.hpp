// Histograms of gradient orientation, which describe a picture's edges whatever its lighting.
#pragma once

#include <cstddef>
#include <span>

namespace facefold::appearance {

inline constexpr std::size_t cell_pixels = 4;
inline constexpr std::size_t orientation_count = 8;

// Describes a grey picture of (rows * cell_pixels + 2) by (columns * cell_pixels + 2) pixels as
// `cells` (rows, columns, orientation_count). Orientation 0 is +x and 2 is +y.
//
// A gradient counts towards its two nearest orientations and its four nearest cells. Each value is then
// the square root of its share of the gradient in the cells around it.
void orientation_cells(std::span<const float> picture, std::size_t rows, std::size_t columns,
                       std::span<float> cells);

}  // namespace facefold::appearance

// Passes over a linear model's modes. Each is bound by memory, and reads every mode at most once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace facefold::fitting {

// Each mode is a contiguous shape; they need not lie together.
template <typename T>
using Modes = std::span<const T* const>;

// shape = mean + sum of weights[i] * modes[i]. A mode of weight zero is not read.
template <typename T>
void combine(std::span<const T> mean, Modes<T> modes, std::span<const T> weights, std::span<T> shape);

// products[i] = dot(modes[i], field).
template <typename T>
void correlate(Modes<T> modes, std::span<const T> field, std::span<double> products);

// rows[k][axis][i] = modes[i][vertices[k]][axis]. The vertices must be in range.
template <typename T>
void gather(Modes<T> modes, std::size_t dimensions, std::span<const std::int32_t> vertices,
            std::span<T> rows);

}  // namespace facefold::fitting

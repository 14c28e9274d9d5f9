// A copy of a basis's modes in 16 bits, with about five digits. Passes over modes are bound by memory, so
// those of a fit's provisional steps take half as long on this.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "support/buffer.hpp"

namespace facefold::fitting {

// Some modes over one run of a shape's values.
class PackedModes {
  public:
    PackedModes() = default;
    PackedModes(std::span<const float* const> modes, std::size_t length);

    // sum = the sum of weights[i] * modes[i]
    void combine(std::span<const double> weights, float* sum) const;
    // products[i] = dot(modes[i], field)
    void correlate(const float* field, std::span<double> products) const;

  private:
    std::size_t length_ = 0, pairs_ = 0;
    // For each block of values, each pair of modes in turn, so that a pass reads one stream. A word is an
    // even mode's value, in its scale. Its lower half alone is the next mode's.
    Buffer<std::int32_t> words_;
    std::vector<double> scales_;
};

}  // namespace facefold::fitting

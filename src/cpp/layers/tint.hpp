// Recolouring skin without clipping it.
#pragma once

#include <span>

namespace facefold::layers {

// Multiplies the odds of each level, out of `white`, by 1 + change, and keeps a share of the difference.
// `pixels` and `changes` have 1 or 3 interleaved channels, and `shares` one. Below `usual`, the level of lit
// skin in the first channel, a change fades to its luma, so that black takes on no hue.
void tint(std::span<float> pixels, std::span<const float> changes, std::span<const float> shares, float usual,
          float white);

}  // namespace facefold::layers

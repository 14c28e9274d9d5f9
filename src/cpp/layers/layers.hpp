// A picture that is a weighted sum of warped images, cut out by an outline and laid on a plain background.
// Colours are summed as their square roots.
// A row of every layer is summed while it is in the cache, so no layer is ever stored whole.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "raster/coverage.hpp"
#include "raster/image.hpp"

namespace facefold::layers {

using Color = std::array<float, 3>;  // grey uses the first

// An image warped onto a mesh. Beyond its edge it repeats its outermost pixels.
struct Layer {
    const raster::Coverage* coverage;
    raster::OfAnyPixel<raster::ImageView> image;
    const double* sources;  // (points, 2): where each point of the mesh lies in the image
    const double* weights;  // (points,), interpolated over the triangles
    Color gain;
    bool is_rooted;  // the image holds square roots already, or is no picture
};

// Every coverage has one size, and is drawn from row `top` and column `left` of the picture.
template <typename Pixel>
struct Picture {
    Pixel* pixels;  // grey or RGB, and then perhaps alpha, which is given the outline's opacity
    bool* mask;     // where the outline is opaque
    int width, channels, top, left;
    Color background;
};

// The outline's one channel, clipped to [0, 1], is the opacity of the layers' sum. White is 1 in the sum
// and in the background. Integer pixels are rounded and clipped.
template <typename Pixel>
void draw(std::span<const Layer> layers, const Layer& outline, const Picture<Pixel>& picture);

}  // namespace facefold::layers

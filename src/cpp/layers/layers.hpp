// A picture that is a weighted sum of warped images, cut out by a matte and laid over a canvas
// (Porter and Duff's "over").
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
    raster::Interpolation interpolation;
    bool takes_root;  // of the image's values, before they are summed
};

// Every coverage has one size, and is drawn from row `top` and column `left` of the canvas.
template <typename Pixel>
struct Canvas {
    Pixel* pixels;  // grey or RGB, and then perhaps alpha, not premultiplied
    bool* mask;     // set where the matte is opaque; it starts clear
    int width, channels, top, left;
    raster::Size size;  // of the part that is drawn
};

// The matte's one channel, clipped to [0, 1], is the opacity of the layers' sum, or of its square. White is
// 1 in the sum. Integer pixels are rounded and clipped. With no matte, all is opaque.
template <typename Pixel>
void draw(std::span<const Layer> layers, const Layer* matte, bool is_squared, const Canvas<Pixel>& canvas);

// Values whose white is 1 as integer pixels, rounded and clipped.
template <typename Pixel>
void quantize(std::span<const float> values, Pixel* pixels);

}  // namespace facefold::layers

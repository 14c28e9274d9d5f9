// The piecewise-affine warp, and the dense remap.
#pragma once

#include <span>

#include "raster/coverage.hpp"
#include "raster/image.hpp"

namespace facefold::raster {

template <typename Pixel>
struct WarpBatch {
    std::size_t count;
    ImageView<Pixel> first_image;  // the others follow it in memory
    const double* sources;         // (count, points, 2)
    Pixel* warped;                 // (count, height, width, channels)
    bool* masks;                   // (count, height, width), or null: in the mesh and read inside the image
};

// Both return false if a value that they wrote is not finite.
template <typename Pixel>
bool warp(const Coverage& coverage, const WarpBatch<Pixel>& batch, Sampling sampling);

// `positions` are (x, y) pairs. One that is not finite also gives false.
template <typename Pixel, typename Real>
bool remap(const ImageView<Pixel>& image, std::span<const Real> positions, Sampling sampling, Pixel* values);

}  // namespace facefold::raster

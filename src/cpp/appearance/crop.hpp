// Which pixels to keep of a box in an image, and at what resolution.
#pragma once

#include <complex>
#include <span>

#include "appearance/resample.hpp"

namespace facefold::appearance {

// x + iy. A similarity of the plane is then a product and a sum.
using Point = std::complex<double>;

struct Box {
    Point low, high;

    // Of at least one point.
    static Box around(std::span<const Point> points);
};

// The blur that lets an image be sampled `shrink` pixels apart. A pixel is itself blurred by about half its
// width, and the result is to be by half of `shrink`.
double antialiasing(double shrink);

struct Crop {
    Reduction reduction;
    std::size_t height, width;
};

// As much of the box as the image has, in pixels `step` apart, with no detail finer than `shrink` pixels.
// White becomes 1.
template <typename T>
Crop plan_crop(Pixels<const T> image, const Box& box, double step, double shrink);

}  // namespace facefold::appearance

// Part of an image at another resolution, blurred so that it does not alias.
#pragma once

#include <cstddef>

namespace facefold::appearance {

// Rows of interleaved channels, with no gaps.
template <typename T>
struct Pixels {
    T* values;
    std::size_t height, width, channels;
};

// Output pixel (i, j) is the Gaussian mean about (left + i * step, top + j * step) in the image. With no
// blur it is the nearest pixel, or if the step is under 1, the bilinear interpolation.
struct Reduction {
    double left, top, step;
    double blur;  // the Gaussian's standard deviation in image pixels
    float gain;   // multiplies every value
};

// `out` has the image's channels, however many, or else 1 (luma) or 3, with alpha ignored. Only pixels of
// the image are averaged, so its border does not darken. T is uint8_t, uint16_t, float or double.
template <typename T>
void resample(Pixels<const T> image, const Reduction& reduction, Pixels<float> out);

}  // namespace facefold::appearance

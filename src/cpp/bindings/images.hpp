// NumPy arrays as images.
#pragma once

#include <cstdint>

#include "bindings/arrays.hpp"
#include "raster/image.hpp"

namespace facefold {

inline raster::Size checked_size(py::ssize_t height, py::ssize_t width) {
    constexpr py::ssize_t longest_side = 1 << 15, most_pixels = 1 << 28;
    if (std::min(height, width) < 1 || std::max(height, width) > longest_side || height * width > most_pixels)
        throw py::value_error("an image of an impossible size reached the compiled core");
    return {static_cast<int>(height), static_cast<int>(width)};
}

// The image whose height, width and channels are the last three of `axes` axes.
template <typename Pixel>
raster::ImageView<Pixel> image_view(const Array<Pixel>& array, py::ssize_t axes = 3) {
    if (array.ndim() != axes || array.shape(axes - 1) < 1 || array.shape(axes - 1) > 4)
        throw py::value_error("an image of the wrong shape reached the compiled core");
    return {array.data(), checked_size(array.shape(axes - 3), array.shape(axes - 2)),
            static_cast<int>(array.shape(axes - 1))};
}

inline raster::OfAnyPixel<raster::ImageView> image_view(const raster::OfAnyPixel<Array>& array) {
    return std::visit(
        [](const auto& pixels) -> raster::OfAnyPixel<raster::ImageView> { return image_view(pixels); },
        array);
}

// Calls bind<Pixel>() for each type. Overloads are tried in this order, so the commonest come first.
template <typename Bind>
void for_each_pixel_type(const Bind& bind) {
    bind.template operator()<std::uint8_t>();
    bind.template operator()<float>();
    bind.template operator()<double>();
    bind.template operator()<std::uint16_t>();
}

}  // namespace facefold

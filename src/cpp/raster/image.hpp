// Images as the raster kernels see them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>

namespace facefold::raster {

struct Size {
    int height, width;

    std::size_t area() const { return static_cast<std::size_t>(height) * static_cast<std::size_t>(width); }
};

// Row-major, with 1 to 4 interleaved channels.
template <typename Pixel>
struct ImageView {
    const Pixel* pixels;
    Size size;
    int channels;
};

// ITU-R BT.601, as Pillow and OpenCV make grey.
inline constexpr std::array luma{0.299f, 0.587f, 0.114f};

template <int value>
inline constexpr std::integral_constant<int, value> constant;

template <typename Body>
auto with_constant_channels(int channels, const Body& body) {
    switch (channels) {
        case 1:
            return body(constant<1>);
        case 2:
            return body(constant<2>);
        case 3:
            return body(constant<3>);
        default:
            return body(constant<4>);
    }
}

template <template <typename> typename Of>
using OfAnyPixel = std::variant<Of<std::uint8_t>, Of<std::uint16_t>, Of<float>, Of<double>>;

enum class Interpolation { nearest, bilinear, bicubic };

// What lies beyond an image: zeros, its outermost pixels, or its other side, for half a pixel, as a tile.
enum class Border { zero, edge, repeat };

struct Sampling {
    Interpolation interpolation;
    Border border;
};

}  // namespace facefold::raster

#include "appearance/crop.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <stdexcept>

#include "raster/planes.hpp"

namespace facefold::appearance {
namespace {

// Below this standard deviation, in pixels, a sampled Gaussian shifts the picture that it blurs.
constexpr double least_shifted_blur = 0.5;

struct Extent {
    double first;
    std::size_t count;
};

Extent extent_of(double low, double high, double step, std::size_t pixels) {
    const double last = static_cast<double>(pixels - 1), first = std::clamp(std::floor(low), 0.0, last);
    return {first, static_cast<std::size_t>(std::ceil((std::clamp(high, first, last) - first) / step)) + 1};
}

}  // namespace

Box Box::around(std::span<const Point> points) {
    const auto [left, right] = std::ranges::minmax(points, {}, [](Point point) { return point.real(); });
    const auto [top, bottom] = std::ranges::minmax(points, {}, [](Point point) { return point.imag(); });
    return {{left.real(), top.imag()}, {right.real(), bottom.imag()}};
}

double antialiasing(double shrink) { return 0.5 * std::sqrt(std::max(shrink * shrink - 1, 0.0)); }

template <typename T>
Crop plan_crop(Pixels<const T> image, const Box& box, double step, double shrink) {
    const double blur = antialiasing(shrink);
    if (!std::isfinite(std::norm(box.high - box.low) + step + blur))
        throw std::invalid_argument("an impossible crop reached the compiled core");
    step = blur >= least_shifted_blur ? std::max(step, 1.0) : 1.0;
    const Extent across = extent_of(box.low.real(), box.high.real(), step, image.width),
                 down = extent_of(box.low.imag(), box.high.imag(), step, image.height);
    return {{across.first, down.first, step, blur, 1 / raster::white_level<T>}, down.count, across.count};
}

template Crop plan_crop(Pixels<const std::uint8_t>, const Box&, double, double);
template Crop plan_crop(Pixels<const std::uint16_t>, const Box&, double, double);
template Crop plan_crop(Pixels<const float>, const Box&, double, double);
template Crop plan_crop(Pixels<const double>, const Box&, double, double);

}  // namespace facefold::appearance

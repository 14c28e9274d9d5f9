#include "appearance/pyramid.hpp"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "support/buffer.hpp"

namespace facefold::appearance {
namespace {

// Bilinear sampling blurs about as much as a smaller reduction would.
constexpr double least_reduction = 1.42;

template <typename T>
Pyramid::Level level_of(Pixels<const T> image, const Box& box, double step) {
    const auto [reduction, height, width] = plan_crop(image, box, step, step);
    Buffer<float> values = make_buffer<float>((height + 1) * width + 4);
    std::fill_n(&values[height * width], width + 4, 0.0f);
    resample(image, reduction, {values.get(), height, width, 1});
    return {std::move(values), height, width, {reduction.left, reduction.top}, reduction.step};
}

Pyramid::Level coarser(const Pyramid::Level& fine, double step) {
    if (step < least_reduction * fine.step) return fine;
    Pyramid::Level level = level_of(fine.pixels(), {0, Point(fine.width, fine.height)}, step / fine.step);
    level.origin = fine.origin, level.step *= fine.step;
    return level;
}

}  // namespace

template <typename T>
Pyramid::Pyramid(Pixels<const T> image, const Box& box, std::span<const double> steps)
    : levels_(steps.size()) {
    std::vector<std::size_t> order(steps.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t level) { return steps[level]; });
    levels_[order[0]] = level_of(image, box, steps[order[0]]);
    for (std::size_t i = 1; i < order.size(); ++i)
        levels_[order[i]] = coarser(levels_[order[i - 1]], steps[order[i]]);
}

Pyramid Pyramid::mirrored() const {
    Pyramid reflection = *this;
    reflection.is_mirrored_ = !is_mirrored_;
    return reflection;
}

template Pyramid::Pyramid(Pixels<const std::uint8_t>, const Box&, std::span<const double>);
template Pyramid::Pyramid(Pixels<const std::uint16_t>, const Box&, std::span<const double>);
template Pyramid::Pyramid(Pixels<const float>, const Box&, std::span<const double>);
template Pyramid::Pyramid(Pixels<const double>, const Box&, std::span<const double>);

}  // namespace facefold::appearance

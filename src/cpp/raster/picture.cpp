// Scene::draw. Coverage and depth are found on a grid `factor` times as fine as the pixels, which includes
// their centres. The centres are shaded first, and then the other points of the pixels that need them.
#include <vector>

#include "raster/lanes.hpp"
#include "raster/scan_converter.hpp"
#include "raster/scene.hpp"
#include "raster/shader.hpp"

namespace facefold::raster {
namespace {

using Lanes = Batch<float>;
constexpr int points_per_band = 1 << 15, fewest_band_rows = 16;
// A pixel is smooth while the second differences about it are under this share of white.
constexpr float smooth_limit = 1.f / 16;

// A point of the grid within a pixel, and its share of the pixel's mean.
struct Tap {
    int across, down;
    float share;
};

// The mean over the pixel's square. With an even factor, points on its sides are shared with a neighbour.
std::vector<Tap> taps_around_centre(int factor, bool sparse) {
    // The corners alone smooth level and upright edges as well as all eight, at half the cost.
    if (sparse) return {{-1, -1, 0.125f}, {1, -1, 0.125f}, {-1, 1, 0.125f}, {1, 1, 0.125f}};
    const int reach = factor / 2;
    const auto share = [&](int offset) {
        return (2 * std::abs(offset) == factor ? 0.5f : 1.f) / static_cast<float>(factor);
    };
    std::vector<Tap> taps;
    for (int down = -reach; down <= reach; ++down)
        for (int across = -reach; across <= reach; ++across)
            if (across || down) taps.push_back({across, down, share(across) * share(down)});
    return taps;
}

// The colours and coverage of one band's pixels, and of a margin around them.
class BandPicture {
  public:
    BandPicture(const Canvas& canvas, const Shader& shader, int factor, int top, Size size)
        : canvas_(canvas),
          shader_(shader),
          factor_(factor),
          top_(top),
          size_(size),
          stride_(size.width + block_slack),
          planes_(4 * static_cast<std::size_t>(stride_) * size.height) {}

    float* plane(int channel, int y) {
        return &planes_[(static_cast<std::size_t>(y) * 4 + channel) * stride_];
    }

    // Also gives the row's triangles.
    void shade_centres(int y, std::int32_t* labels) {
        const double* keys = canvas_.row(y * factor_);
        int begin = 0, end = size_.width;
        canvas_.triangles(keys, factor_, end, labels);
        while (begin < end && labels[begin] < 0) ++begin;
        while (begin < end && labels[end - 1] < 0) --end;
        for (int at = begin; at < end; at += block_size) {
            const int count = samples_.count = std::min(block_size, end - at);
            std::copy_n(labels + at, count, samples_.triangles);
            std::fill_n(samples_.y, count, static_cast<float>((top_ + y) * factor_));
            for (int i = 0, factor = factor_; i < count; ++i)
                samples_.x[i] = static_cast<float>((at + i) * factor);
            shader_.shade(samples_, colors_);
            for (int channel = 0; channel < 4; ++channel)
                std::copy_n(colors_.channel[channel], count, plane(channel, y) + at);
        }
    }

    void antialias(std::span<const Tap> taps, bool adaptive) {
        const std::vector<Place> rough = rough_pixels(adaptive ? smooth_limit : -1);
        for (std::size_t at = 0; at < rough.size(); at += block_size)
            average(std::span(rough).subspan(at, std::min<std::size_t>(block_size, rough.size() - at)), taps);
    }

  private:
    struct Place {
        int x, y;
    };

    std::vector<Place> rough_pixels(float limit) {
        std::vector<Place> rough;
        for (int y = 1; y < size_.height - 1; ++y) {
            for (int x = 1; x < size_.width - 1; x += Lanes::size) {
                Lanes roughness(0);
                for (int channel = 0; channel < 4; ++channel) {
                    const float* centre = plane(channel, y) + x;
                    const Lanes twice = 2.f * Lanes::load_unaligned(centre);
                    const auto bend = [&](int step) {
                        return abs(Lanes::load_unaligned(centre - step) +
                                   Lanes::load_unaligned(centre + step) - twice);
                    };
                    roughness = max(roughness, max(bend(1), bend(4 * stride_)));
                }
                for (std::uint64_t found = (roughness > limit).mask(); found; found &= found - 1)
                    if (const int column = x + std::countr_zero(found); column < size_.width - 1)
                        rough.push_back({column, y});
            }
        }
        return rough;
    }

    void average(std::span<const Place> pixels, std::span<const Tap> taps) {
        const int count = samples_.count = static_cast<int>(pixels.size()), factor = factor_;
        Planes<float> sums{};
        float centre_share = 1;
        for (const Tap tap : taps) {
            centre_share -= tap.share;
            for (int i = 0; i < count; ++i) {
                const int x = pixels[i].x * factor + tap.across, y = pixels[i].y * factor + tap.down;
                samples_.triangles[i] = canvas_.triangle(canvas_.row(y)[x]);
                samples_.x[i] = static_cast<float>(x);
                samples_.y[i] = static_cast<float>(top_ * factor + y);
            }
            shader_.shade(samples_, colors_);
            for (int channel = 0; channel < 4; ++channel)
                for (int i = 0; i < count; ++i)
                    sums.channel[channel][i] += tap.share * colors_.channel[channel][i];
        }
        for (int channel = 0; channel < 4; ++channel) {
            for (int i = 0; i < count; ++i) {
                float& value = plane(channel, pixels[i].y)[pixels[i].x];
                value = centre_share * value + sums.channel[channel][i];
            }
        }
    }

    const Canvas& canvas_;
    const Shader& shader_;
    const int factor_, top_;
    const Size size_;
    const int stride_;
    std::vector<float> planes_;
    Samples samples_;
    Planes<float> colors_;
};

// Lays a row of colours and coverage over the background.
template <typename Pixel>
void composite(const std::array<const float*, 4>& planes, int width, const float* background, bool per_pixel,
               Pixel* pixels) {
    Planes<float> values;
    for (int at = 0; at < width; at += block_size) {
        const int count = std::min(block_size, width - at);
        for (int channel = 0; channel < 3; ++channel) {
            float* laid = values.channel[channel];
            if (per_pixel)
                for (int i = 0; i < whole_vectors(count); ++i)
                    laid[i] = i < count ? background[3 * (at + i) + channel] : 0;
            const Lanes plain(background[channel]);
            for (int i = 0; i < whole_vectors(count); i += Lanes::size) {
                const Lanes clear = 1.f - Lanes::load_unaligned(planes[3] + at + i);
                Lanes value = fma(clear, per_pixel ? Lanes::load_aligned(laid + i) : plain,
                                  Lanes::load_unaligned(planes[channel] + at + i));
                if constexpr (std::is_integral_v<Pixel>)
                    value = min(max(value, Lanes(0)), Lanes(1)) * white_level<Pixel>;
                value.store_aligned(laid + i);
            }
        }
        interleave<Pixel, 3>(values, count, pixels + 3 * at);
    }
}

}  // namespace

void Scene::draw(const Look& look, OfAnyPixel<std::add_pointer_t> image) {
    const int factor = antialiasing_.factor, edge = margin(), width = size_.width;
    const int rows =
        std::min(std::max(points_per_band / (factor * factor * width), fewest_band_rows), size_.height);
    const auto points_across = [&](int pixels) { return (pixels + 2 * edge - 1) * factor + 1; };
    const ScanConverter<float> converter(
        mesh_, {points_across(width), static_cast<int>(chunk_count(size_.height, rows)), rows * factor,
                points_across(rows)});
    const Shader shader(*body_, mesh_, view_, look);
    const std::vector<Tap> taps = taps_around_centre(factor, antialiasing_.adaptive && factor == 2);
    auto labels = make_buffer<std::int32_t>(size_.area());

    parallel_for(size_.height, rows, [&](std::size_t top, std::size_t bottom) {
        const int height = static_cast<int>(bottom - top);
        const Canvas canvas = converter.draw(static_cast<int>(top) / rows);
        BandPicture picture(canvas, shader, factor, static_cast<int>(top),
                            {height + 2 * edge, width + 2 * edge});
        std::vector<std::int32_t> row_labels(width + 2 * edge);
        for (int y = -edge; y < height + edge; ++y) {
            picture.shade_centres(y + edge, row_labels.data());
            if (y >= 0 && y < height) std::copy_n(&row_labels[edge], width, &labels[(top + y) * width]);
        }
        if (edge) picture.antialias(taps, antialiasing_.adaptive);
        for (int y = 0; y < height; ++y) {
            const auto plane = [&](int channel) -> const float* {
                return picture.plane(channel, y + edge) + edge;
            };
            const std::size_t first = 3 * (top + y) * width;
            const float* background = look.background + (look.per_pixel ? first : 0);
            std::visit(
                [&](auto* pixels) {
                    composite({plane(0), plane(1), plane(2), plane(3)}, width, background, look.per_pixel,
                              pixels + first);
                },
                image);
        }
    });
    labels_ = std::move(labels);
}

}  // namespace facefold::raster

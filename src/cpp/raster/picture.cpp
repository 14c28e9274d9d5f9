// Scene::draw. The pixels' centres are shaded first, and then the grid's other points: on a staggered grid,
// only those of the pixels where the picture is not smooth.
#include <vector>

#include "raster/scan_converter.hpp"
#include "raster/scene.hpp"
#include "raster/shader.hpp"
#include "support/lanes.hpp"

namespace facefold::raster {
namespace {

using Lanes = Batch<float>;
constexpr int points_per_band = 1 << 14, fewest_band_rows = 16;
// A pixel is smooth while the second differences about it are under this share of white.
constexpr float smooth_limit = 1.f / 16;

// A point of the grid within a pixel, and its share of the pixel's mean.
struct Tap {
    int across, down;
    float share;
};

// The mean over the pixel's square. With an even factor, points on its sides are shared with a neighbour.
std::vector<Tap> taps_around_centre(Grid grid) {
    // The pixel's corners smooth level and upright edges as well as a grid of twice as many points.
    if (grid.staggered) return {{-1, -1, 0.125f}, {0, -1, 0.125f}, {-1, 1, 0.125f}, {0, 1, 0.125f}};
    const int factor = grid.down;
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
    BandPicture(const Canvas& canvas, const Shader& shader, Grid grid, int top, Size size)
        : canvas_(canvas),
          shader_(shader),
          grid_(grid),
          top_(top),
          size_(size),
          stride_(size.width + block_slack),
          planes_(4 * static_cast<std::size_t>(stride_) * size.height) {}

    float* plane(int channel, int y) {
        return &planes_[(static_cast<std::size_t>(y) * 4 + channel) * stride_];
    }

    // Also gives the row's triangles.
    void shade_centres(int y, std::int32_t* labels) {
        const double* keys = canvas_.row(y * grid_.down);
        int begin = 0, end = size_.width;
        canvas_.triangles(keys, grid_.across, end, labels);
        while (begin < end && labels[begin] < 0) ++begin;
        while (begin < end && labels[end - 1] < 0) --end;
        if (begin < end) left_ = std::min(left_, begin), right_ = std::max(right_, end);
        for (int at = begin; at < end; at += block_size) {
            const int count = samples_.count = std::min(block_size, end - at);
            std::copy_n(labels + at, count, samples_.triangles);
            std::fill_n(samples_.y, count, static_cast<float>((top_ + y) * grid_.down));
            for (int i = 0, across = grid_.across; i < count; ++i)
                samples_.x[i] = static_cast<float>((at + i) * across);
            shader_.shade(samples_, colors_);
            for (int channel = 0; channel < 4; ++channel)
                std::copy_n(colors_.channel[channel], count, plane(channel, y) + at);
        }
    }

    void antialias(std::span<const Tap> taps) {
        const std::vector<Place> rough = pixels_to_sample();
        for (std::size_t at = 0; at < rough.size(); at += block_size)
            average(std::span(rough).subspan(at, std::min<std::size_t>(block_size, rough.size() - at)), taps);
    }

  private:
    struct Place {
        int x, y;
    };

    // On a staggered grid, those where the picture is not smooth, which can only be beside a centre that is
    // on the mesh. On any other, all of them.
    std::vector<Place> pixels_to_sample() {
        const bool all = !grid_.staggered;
        const float limit = all ? -1 : smooth_limit;
        const int begin = all ? 1 : std::max(left_ - 1, 1);
        const int end = std::min(all ? size_.width : right_ + 1, size_.width - 1);
        std::vector<Place> rough;
        for (int y = 1; y < size_.height - 1; ++y) {
            for (int x = begin; x < end; x += Lanes::size) {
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
                for_each_set_bit((roughness > limit).mask(), [&](int lane) {
                    if (x + lane < end) rough.push_back({x + lane, y});
                });
            }
        }
        return rough;
    }

    void average(std::span<const Place> pixels, std::span<const Tap> taps) {
        const int count = samples_.count = static_cast<int>(pixels.size());
        const Grid grid = grid_;
        const float shift = grid.staggered ? 0.5f : 0.f;
        Planes<float> sums{};
        float centre_share = 1;
        for (const Tap tap : taps) {
            centre_share -= tap.share;
            for (int i = 0; i < count; ++i) {
                const int x = pixels[i].x * grid.across + tap.across, y = pixels[i].y * grid.down + tap.down;
                samples_.triangles[i] = canvas_.triangle(canvas_.row(y)[x]);
                samples_.x[i] = static_cast<float>(x) + shift;
                samples_.y[i] = static_cast<float>(top_ * grid.down + y);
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
    const Grid grid_;
    const int top_;
    const Size size_;
    const int stride_;
    std::vector<float> planes_;
    int left_ = size_.width, right_ = 0;  // the columns with centres on the mesh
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
    const int edge = grid_.margin(), width = size_.width;
    const int rows = std::min(
        std::max(points_per_band / (grid_.across * grid_.down * width), fewest_band_rows), size_.height);
    const ScanConverter<float> converter(
        mesh_, {grid_.column_of(width - 1 + edge) + 1, static_cast<int>(chunk_count(size_.height, rows)),
                rows * grid_.down, grid_.row_of(rows - 1 + edge) + 1, grid_.staggered});
    const Shader shader(*body_, mesh_, view_, look);
    const std::vector<Tap> taps = taps_around_centre(grid_);
    auto labels = make_buffer<std::int32_t>(size_.area());

    parallel_for(size_.height, rows, [&](std::size_t top, std::size_t bottom) {
        const int height = static_cast<int>(bottom - top);
        const Canvas canvas = converter.draw(static_cast<int>(top) / rows);
        BandPicture picture(canvas, shader, grid_, static_cast<int>(top),
                            {height + 2 * edge, width + 2 * edge});
        std::vector<std::int32_t> row_labels(width + 2 * edge);
        for (int y = -edge; y < height + edge; ++y) {
            picture.shade_centres(y + edge, row_labels.data());
            if (y >= 0 && y < height) std::copy_n(&row_labels[edge], width, &labels[(top + y) * width]);
        }
        if (edge) picture.antialias(taps);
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

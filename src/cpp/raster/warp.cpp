#include "raster/warp.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>

#include "raster/ramp.hpp"
#include "raster/sampler.hpp"
#include "support/lanes.hpp"
#include "support/magnitude.hpp"
#include "support/parallel.hpp"

namespace facefold::raster {
namespace {

constexpr int pixels_per_task = 1 << 14;
constexpr double least_area = 1e-20;

// How far a triangle's pixels are from their sources. Unlike the map itself, this is exactly zero for a
// warp onto itself.
struct Displacement {
    double corner_x, corner_y;
    Ramp<double> x, y;
};

std::vector<Displacement> displacements(const Coverage& coverage, const double* source) {
    const auto target = coverage.points();
    std::vector<Displacement> moves(coverage.triangles().size() / 3);
    for (std::size_t number = 0; number < moves.size(); ++number) {
        const FlatTriangle triangle(coverage, number, least_area);
        moves[number] = {triangle.x, triangle.y, triangle.ramp<double>([&](std::size_t point) {
                             return source[2 * point] - target[point].x;
                         }),
                         triangle.ramp<double>(
                             [&](std::size_t point) { return source[2 * point + 1] - target[point].y; })};
    }
    return moves;
}

// Warps rows of one image.
template <typename Pixel>
class RowWarper {
    using Position = typename Sampler<Pixel>::Position;
    using Lanes = Batch<Position>;
    // Most runs are shorter than this, so their loop's one turn is well predicted.
    static constexpr int stroke = 16;

  public:
    RowWarper(const ImageView<Pixel>& image, Sampling sampling, std::span<const Displacement> moves,
              int width)
        : sampler_(image, sampling),
          channels_(image.channels),
          moves_(moves),
          x_(width + stroke + block_slack),
          y_(x_.size()) {}

    bool warp(std::span<const Run> runs, int y, Pixel* pixels, bool* mask) {
        bool finite = true;
        for (const Run *run = runs.data(), *last = run + runs.size(); run != last;) {
            const int begin = run->begin;
            if (run->triangle < 0) {
                const int end = (++run)->begin;
                std::fill(pixels + begin * channels_, pixels + end * channels_, Pixel(0));
                if (mask) std::fill(mask + begin, mask + end, false);
                continue;
            }
            for (; run->triangle >= 0; ++run) trace(*run, run[1].begin, y);
            for (int at = begin; at < run->begin; at += block_size) {
                const typename Sampler<Pixel>::Points points{&x_[at], &y_[at],
                                                             std::min(block_size, run->begin - at)};
                finite &= sampler_.write(points, pixels + at * channels_);
                if (mask) sampler_.mark_inside(points, mask + at);
            }
        }
        return finite;
    }

  private:
    // Notes where a run's pixels come from. It writes past the run's end, which the next run mends.
    XSIMD_INLINE void trace(Run run, int end, int y) {
        const Displacement& move = moves_[run.triangle];
        const double across = run.begin - move.corner_x, down = y - move.corner_y;
        const auto all = [](double value) { return Lanes(static_cast<Position>(value)); };
        const Lanes first_x = all(run.begin + move.x.at(across, down)), step_x = all(1 + move.x.per_x);
        const Lanes first_y = all(y + move.y.at(across, down)), step_y = all(move.y.per_x);
        Position *xs = x_.data() + run.begin, *ys = y_.data() + run.begin;
        Lanes steps = lane_numbers<Position>();
        for (int left = end - run.begin; left > 0; left -= stroke) {
            for (std::size_t at = 0; at < stroke; at += Lanes::size) {
                fma(steps, step_x, first_x).store_unaligned(xs);
                fma(steps, step_y, first_y).store_unaligned(ys);
                steps += Position(Lanes::size), xs += Lanes::size, ys += Lanes::size;
            }
        }
    }

    const Sampler<Pixel> sampler_;
    const int channels_;
    const std::span<const Displacement> moves_;
    std::vector<Position> x_, y_;
};

}  // namespace

template <typename Pixel>
bool warp(const Coverage& coverage, const WarpBatch<Pixel>& batch, Sampling sampling) {
    const Size size = coverage.size();
    std::atomic<bool> finite = true;
    // Threads share out the images of a batch, or else the rows of its one image.
    parallel_for(batch.count, 1, [&](std::size_t item, std::size_t) {
        ImageView<Pixel> image = batch.first_image;
        image.pixels += item * image.size.area() * image.channels;
        const auto moves = displacements(coverage, batch.sources + item * 2 * coverage.points().size());
        parallel_for(size.height, std::max(pixels_per_task / size.width, 1),
                     [&](std::size_t top, std::size_t bottom) {
                         RowWarper<Pixel> warper(image, sampling, moves, size.width);
                         for (int y = static_cast<int>(top); y < static_cast<int>(bottom); ++y) {
                             const std::size_t first = (item * size.height + y) * size.width;
                             if (!warper.warp(coverage.row(y), y, batch.warped + first * image.channels,
                                              batch.masks ? batch.masks + first : nullptr))
                                 finite = false;
                         }
                     });
    });
    return finite;
}

template <typename Pixel, typename Real>
bool remap(const ImageView<Pixel>& image, std::span<const Real> positions, Sampling sampling, Pixel* values) {
    using Position = typename Sampler<Pixel>::Position;
    const Sampler<Pixel> sampler(image, sampling);
    std::atomic<bool> finite = true;
    parallel_for(positions.size() / 2, pixels_per_task, [&](std::size_t begin, std::size_t end) {
        alignas(64) Position x[block_size + block_slack] = {}, y[block_size + block_slack] = {};
        for (std::size_t at = begin; at < end; at += block_size) {
            const int count = static_cast<int>(std::min<std::size_t>(block_size, end - at));
            const Real* pairs = &positions[2 * at];
            if (!all_within(positions.subspan(2 * at, 2 * count))) {
                finite = false;
                return;
            }
            for (int i = 0; i < count; ++i)
                x[i] = static_cast<Position>(pairs[2 * i]), y[i] = static_cast<Position>(pairs[2 * i + 1]);
            if (!sampler.write({x, y, count}, values + at * image.channels)) finite = false;
        }
    });
    return finite;
}

#define FACEFOLD_INSTANTIATE(Pixel)                                                         \
    template bool warp(const Coverage&, const WarpBatch<Pixel>&, Sampling);                 \
    template bool remap(const ImageView<Pixel>&, std::span<const float>, Sampling, Pixel*); \
    template bool remap(const ImageView<Pixel>&, std::span<const double>, Sampling, Pixel*);
FACEFOLD_INSTANTIATE(std::uint8_t)
FACEFOLD_INSTANTIATE(std::uint16_t)
FACEFOLD_INSTANTIATE(float)
FACEFOLD_INSTANTIATE(double)

}  // namespace facefold::raster

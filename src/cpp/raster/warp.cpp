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

// Finds where the pixels of a row come from.
template <typename Pixel>
class RowTracer {
    using Position = typename Sampler<Pixel>::Position;
    using Lanes = Batch<Position>;
    // Most runs are shorter than this, so their loop's one turn is well predicted.
    static constexpr int stroke = 16;

  public:
    RowTracer(std::span<const Displacement> moves, int width)
        : moves_(moves), x_(width + stroke + block_slack), y_(x_.size()) {}

    // Calls inside(first column, points) for blocks of pixels in the mesh, and outside(begin, end) for the
    // rest.
    void visit(std::span<const Run> runs, int y, const auto& inside, const auto& outside) {
        for (const Run *run = runs.data(), *last = run + runs.size(); run != last;) {
            const int begin = run->begin;
            if (run->triangle < 0) {
                outside(begin, (++run)->begin);
                continue;
            }
            for (; run->triangle >= 0; ++run) trace(*run, run[1].begin, y);
            for (int at = begin; at < run->begin; at += block_size)
                inside(at, typename Sampler<Pixel>::Points{&x_[at], &y_[at],
                                                           std::min(block_size, run->begin - at)});
        }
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

    const std::span<const Displacement> moves_;
    std::vector<Position> x_, y_;
};

// Gathers gradients by the pixels' positions into gradients by the source points.
template <typename Real>
class SourceGradient {
    using Lanes = Batch<Real>;
    // Sums across lanes are slow, so a triangle keeps its own in a slot until another needs that.
    static constexpr std::size_t most_slots = 1024;

    struct Slot {
        int triangle = -1;
        std::array<Ramp<Lanes>, 2> sums{};
    };

  public:
    SourceGradient(const Coverage& coverage, std::span<const Displacement> moves, double* by_source)
        : by_x(coverage.size().width + block_slack),
          by_y(by_x.size()),
          coverage_(coverage),
          moves_(moves),
          by_source_(by_source),
          slots_(std::min(moves.size(), most_slots)) {}

    // Takes what is in `by_x` and `by_y`, and clears them.
    void add_row(int y) {
        for (const Run& run : coverage_.row(y)) {
            if (run.triangle < 0) continue;
            Slot& slot = slots_[run.triangle % most_slots];
            if (slot.triangle != run.triangle) flush(slot), slot = {run.triangle};
            const Displacement& move = moves_[run.triangle];
            const int end = (&run)[1].begin;
            const Lanes down(static_cast<Real>(y - move.corner_y));
            const Real first_across = static_cast<Real>(run.begin - move.corner_x);
            Lanes steps = lane_numbers<Real>();
            for (int at = run.begin; at < end; at += Lanes::size, steps += Real(Lanes::size))
                unrolled<2>([&](auto axis) {
                    const Lanes found = where(steps < Real(end - run.begin),
                                              Lanes::load_unaligned(&(axis ? by_y : by_x)[at]));
                    Ramp<Lanes>& sum = slot.sums[axis];
                    sum = {sum.at_corner + found, fma(found, steps + first_across, sum.per_x),
                           fma(found, down, sum.per_y)};
                });
        }
        std::ranges::fill(by_x, Real(0)), std::ranges::fill(by_y, Real(0));
    }

    void finish() const {
        for (const Slot& slot : slots_) flush(slot);
    }

    std::vector<Real> by_x, by_y;  // for each pixel of a row

  private:
    void flush(const Slot& slot) const {
        if (slot.triangle < 0) return;
        const FlatTriangle triangle(coverage_, slot.triangle, least_area);
        for (const std::size_t axis : {0, 1}) {
            const Ramp<Lanes>& sum = slot.sums[axis];
            triangle.ramp_backward(
                {reduce_add(sum.at_corner), reduce_add(sum.per_x), reduce_add(sum.per_y)},
                [&](std::size_t point, double part) { by_source_[2 * point + axis] += part; });
        }
    }

    const Coverage& coverage_;
    const std::span<const Displacement> moves_;
    double* const by_source_;  // which it adds to
    std::vector<Slot> slots_;
};

}  // namespace

template <typename Pixel>
bool warp(const Coverage& coverage, const WarpBatch<Pixel>& batch, Sampling sampling, Pixel* warped,
          bool* masks) {
    const Size size = coverage.size();
    const std::size_t channels = batch.first_image.channels;
    std::atomic<bool> finite = true;
    const auto warp_row = [&](RowTracer<Pixel>& tracer, std::size_t item, int y) {
        bool* const mask = masks ? masks + (item * size.height + y) * size.width : nullptr;
        const auto pixel = [&](std::size_t plane, int x) {
            return warped + (((item * batch.planes + plane) * size.height + y) * size.width + x) * channels;
        };
        const Sampler sampler(batch.first_plane(item), sampling);
        const auto inside = [&](int x, auto points) {
            if (!sampler.write(points, pixel(0, x), {batch.planes, size.area() * channels})) finite = false;
            if (mask) sampler.mark_inside(points, mask + x);
        };
        tracer.visit(coverage.row(y), y, inside, [&](int begin, int end) {
            for (std::size_t plane = 0; plane < batch.planes; ++plane)
                std::fill(pixel(plane, begin), pixel(plane, end), Pixel(0));
            if (mask) std::fill(mask + begin, mask + end, false);
        });
    };
    // Threads share out the items of a batch, or else the rows of its one item.
    parallel_for(batch.count, 1, [&](std::size_t item, std::size_t) {
        const auto moves = displacements(coverage, batch.sources + item * 2 * coverage.points().size());
        parallel_for(size.height, std::max(pixels_per_task / size.width, 1),
                     [&](std::size_t top, std::size_t bottom) {
                         RowTracer<Pixel> tracer(moves, size.width);
                         for (std::size_t y = top; y < bottom; ++y)
                             warp_row(tracer, item, static_cast<int>(y));
                     });
    });
    return finite;
}

template <typename Real>
void warp_backward(const Coverage& coverage, const WarpBatch<Real>& batch, Sampling sampling,
                   const Real* cotangents, Real* by_images, double* by_sources) {
    const Size size = coverage.size();
    const std::size_t channels = batch.first_image.channels, coordinates = 2 * coverage.points().size();
    // Any two rows may add to the same pixel of the image, so threads share out only the items.
    parallel_for(batch.count, 1, [&](std::size_t item, std::size_t) {
        const auto moves = displacements(coverage, batch.sources + item * coordinates);
        RowTracer<Real> tracer(moves, size.width);
        double* const by_source = by_sources ? by_sources + item * coordinates : nullptr;
        if (by_source) std::fill_n(by_source, coordinates, 0.0);
        SourceGradient<Real> source(coverage, moves, by_source);
        const Sampler sampler(batch.first_plane(item), sampling);
        Real* const by_image = by_images ? by_images + item * batch.item_length() : nullptr;
        if (by_image) std::fill_n(by_image, batch.item_length(), Real(0));
        for (int y = 0; y < size.height; ++y) {
            const Real* row = cotangents + (item * batch.planes * size.height + y) * size.width * channels;
            const auto inside = [&](int x, auto points) {
                sampler.backward(points, row + x * channels, {batch.planes, size.area() * channels},
                                 {by_image, by_sources ? &source.by_x[x] : nullptr, &source.by_y[x]});
            };
            tracer.visit(coverage.row(y), y, inside, [](int, int) {});
            if (by_sources) source.add_row(y);
        }
        source.finish();
    });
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
    template bool warp(const Coverage&, const WarpBatch<Pixel>&, Sampling, Pixel*, bool*);  \
    template bool remap(const ImageView<Pixel>&, std::span<const float>, Sampling, Pixel*); \
    template bool remap(const ImageView<Pixel>&, std::span<const double>, Sampling, Pixel*);
FACEFOLD_INSTANTIATE(std::uint8_t)
FACEFOLD_INSTANTIATE(std::uint16_t)
FACEFOLD_INSTANTIATE(float)
FACEFOLD_INSTANTIATE(double)
#undef FACEFOLD_INSTANTIATE
template void warp_backward(const Coverage&, const WarpBatch<float>&, Sampling, const float*, float*,
                            double*);
template void warp_backward(const Coverage&, const WarpBatch<double>&, Sampling, const double*, double*,
                            double*);

}  // namespace facefold::raster

#include "raster/coverage.hpp"

#include <algorithm>
#include <cmath>

#include "raster/scan_converter.hpp"
#include "raster/triangle_map.hpp"
#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::raster {
namespace {

constexpr int pixels_per_band = 1 << 15;

// A corner that rounding has moved off its row is put back, lest a level border lose all its pixels.
ScreenVertex<double> on_its_row(ScreenVertex<double> point) {
    const double row = std::nearbyint(point.y);
    return {point.x, std::abs(point.y - row) < 1e-9 ? row : point.y, 0, 1};
}

// Returns the end of the runs, which need room for one more than the width.
Run* encode_row(const Canvas& canvas, int y, int width, Run* runs) {
    using Keys = Batch<double>;
    const double* keys = canvas.row(y);
    *runs++ = {0, canvas.triangle(keys[0])};
    for (int start = 1; start < width; start += 64) {
        const int count = std::min(64, width - start);
        std::uint64_t changes = 0;
        for (int at = 0; at < count; at += Keys::size)
            changes |=
                (Keys::load_unaligned(keys + start + at) != Keys::load_unaligned(keys + start + at - 1))
                    .mask()
                << at;
        changes &= ~std::uint64_t{0} >> (64 - count);
        for_each_set_bit(changes, [&](int at) { *runs++ = {start + at, canvas.triangle(keys[start + at])}; });
    }
    *runs++ = {width, -1};
    return runs;
}

}  // namespace

Coverage::Coverage(std::span<const double> points, std::span<const std::int32_t> triangles, Size size)
    : size_(size),
      points_(points.size() / 2),
      triangles_(triangles.begin(), triangles.end()),
      band_rows_(std::clamp(pixels_per_band / size.width, 1, size.height)),
      bands_(chunk_count(size.height, band_rows_)) {
    std::vector<ScreenVertex<double>> vertices(points_.size());
    for (std::size_t i = 0; i < points_.size(); ++i) {
        points_[i] = {points[2 * i], points[2 * i + 1], 0, 1};
        vertices[i] = on_its_row(points_[i]);
    }
    const ScanConverter<double> converter(
        {vertices, triangles_, 0, 0}, {size.width, static_cast<int>(bands_.size()), band_rows_, band_rows_});
    parallel_for(size.height, band_rows_, [&](std::size_t top, std::size_t bottom) {
        const Canvas canvas = converter.draw(static_cast<int>(top) / band_rows_);
        const auto runs = make_buffer<Run>((bottom - top) * (size.width + 1));
        Band& band = bands_[top / band_rows_];
        band.row_starts.resize(bottom - top + 1);
        Run* end = runs.get();
        for (std::size_t y = 0; y < bottom - top; ++y) {
            end = encode_row(canvas, static_cast<int>(y), size.width, end);
            band.row_starts[y + 1] = end - runs.get();
        }
        band.runs.assign(runs.get(), end);
    });
}

std::span<const Run> Coverage::row(int y) const {
    const Band& band = bands_[y / band_rows_];
    const std::size_t* start = &band.row_starts[y % band_rows_];
    return {&band.runs[start[0]], start[1] - start[0] - 1};
}

void Coverage::label(std::span<std::int32_t> labels) const {
    for (int y = 0; y < size_.height; ++y) {
        std::int32_t* labelled = &labels[static_cast<std::size_t>(y) * size_.width];
        for (const Run& run : row(y))
            std::fill(labelled + run.begin, labelled + (&run)[1].begin, run.triangle);
    }
}

template <typename T>
void Coverage::interpolate(const T* values, std::size_t columns, T* out) const {
    const auto labels = make_buffer<std::int32_t>(size_.area());
    label({labels.get(), size_.area()});
    TriangleMap<double>{{points_, triangles_, 0, 0}, labels.get(), size_}.interpolate(values, columns, out);
}

template void Coverage::interpolate(const float*, std::size_t, float*) const;
template void Coverage::interpolate(const double*, std::size_t, double*) const;

}  // namespace facefold::raster

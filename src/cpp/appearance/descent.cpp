#include "appearance/descent.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "appearance/orientations.hpp"
#include "fitting/algebra.hpp"
#include "support/buffer.hpp"
#include "support/records.hpp"

namespace facefold::appearance {
namespace {

using fitting::as_vector;
using std::size_t;
using Lanes = Batch<float>;
using Rows = fitting::Rows<float>;
using Cell = Eigen::Array<float, orientation_count, 1>;

auto as_rows(const std::vector<float>& values, size_t rows, size_t columns) {
    return Rows::Map(values.data(), Eigen::Index(rows), Eigen::Index(columns));
}

// The grid line before a pixel, and the pixel's share of the way to the next.
std::pair<size_t, float> between_lines(const GridAxis& axis, size_t pixel) {
    const size_t gaps = axis.places.size() - 1;
    const float place = float(pixel) * (float(gaps) / float(axis.pixels() - 1));
    const size_t line = std::min(size_t(int(place)), gaps - 1);
    return {line, place - float(line)};
}

// Where the grid's vertices lie in the pyramid's level: row 2 i has the x of grid row i, and the next its y.
Eigen::MatrixXf bent_grid(const Features& features, const Pyramid& pyramid, const Estimate& estimate) {
    const GridAxis &down = features.down, &across = features.across;
    const size_t anchors = features.first_cells.size(), rows = down.places.size(),
                 columns = across.places.size();
    const Eigen::RowVectorXf weights =
        as_vector(estimate.coefficients).transpose() *
        as_rows(features.prior->field, estimate.coefficients.size(), 2 * anchors);
    Rows weighted(2 * rows, anchors);
    for (size_t i = 0; i < 2 * rows; ++i)
        weighted.row(i) = as_rows(down.nearness, rows, anchors)
                              .row(i / 2)
                              .cwiseProduct(weights.segment(i % 2 * anchors, anchors));
    Eigen::MatrixXf vertices = weighted * as_rows(across.nearness, columns, anchors).transpose();

    const auto in_level = [&](Point point) {
        return pyramid.locate(features.level, estimate.to_photograph(point));
    };
    const Point origin = in_level(0), per_x = in_level(1) - origin, per_y = in_level({0, 1}) - origin;
    for (size_t j = 0; j < columns; ++j)
        for (size_t i = 0; i < rows; ++i) {
            float &x = vertices(2 * i, j), &y = vertices(2 * i + 1, j);
            const Point place = origin + per_x * (across.places[j] + x) + per_y * (down.places[i] + y);
            x = float(place.real()), y = float(place.imag());
        }
    return vertices;
}

// Rows of a level's values: bilinear, with the border repeated. A level is small and has room after it, so
// this needs neither the doubles nor the care at the border that `raster::Sampler` pays for.
class RowSampler {
  public:
    // `length` is in whole vectors.
    RowSampler(Pixels<const float> level, size_t length)
        : level_(level), offsets_(length), across_(length), down_(length) {}

    // Reads at place(at, axis), in two short loops whose turns the processor can overlap.
    FACEFOLD_FLATTEN void operator()(const auto& place, float* values) {
        const auto [pixels, height, width, channels] = level_;
        std::int32_t* offsets = offsets_.data();
        float *across = across_.data(), *down = down_.data();
        const size_t length = offsets_.size();
        for (size_t at = 0; at < length; at += Lanes::size) {
            const auto split = [&](Lanes position, size_t side, float* fractions) {
                // NaN, from a lost estimate, gives the first pixel.
                position = min(where(position > 0.0f, position), Lanes(float(int(side) - 1)));
                (position - xsimd::to_float(xsimd::to_int(position))).store_unaligned(fractions + at);
                return xsimd::to_int(position);
            };
            const auto left = split(place(at, 0), width, across), top = split(place(at, 1), height, down);
            (top * int(width) + left).store_unaligned(offsets + at);
        }
        for (size_t at = 0; at < length; at += Lanes::size) {
            const auto along = [&](const float* row) {
                auto pair = gather_records<float, 2>([&](size_t lane) { return row + offsets[at + lane]; });
                return fma(Lanes::load_unaligned(across + at), pair[1] - pair[0], pair[0]);
            };
            const Lanes above = along(pixels), below = along(pixels + width);
            fma(Lanes::load_unaligned(down + at), below - above, above).store_unaligned(values + at);
        }
    }

  private:
    Pixels<const float> level_;
    std::vector<std::int32_t> offsets_;
    std::vector<float> across_, down_;
};

}  // namespace

Estimate Estimate::updated(std::span<const float> update) const {
    return {factor * std::exp(Point(update[2], update[3])),
            to_photograph({update[0], update[1]}),
            {update.begin() + motion_count, update.end()}};
}

Estimate ShapePrior::nearest(std::span<const Point> landmarks, double noise) const {
    Estimate estimate{0, 0, std::vector<float>(variances.size())};
    double spread = 0;
    for (Point landmark : landmarks) estimate.shift += landmark / double(mean.size());
    for (size_t i = 0; i < mean.size(); ++i) {
        estimate.factor += std::conj(mean[i]) * (landmarks[i] - estimate.shift);
        spread += std::norm(mean[i]);
    }
    estimate.factor /= spread;
    Eigen::VectorXf offsets(2 * mean.size());
    for (size_t i = 0; i < mean.size(); ++i) {
        const Point offset = estimate.from_photograph(landmarks[i]) - mean[i];
        offsets.segment<2>(2 * i) << float(offset.real()), float(offset.imag());
    }
    as_vector(estimate.coefficients) = (as_rows(modes, variances.size(), 2 * mean.size()) * offsets).array() /
                                       (as_vector(variances).array() + float(noise * noise));
    return estimate;
}

std::vector<Point> ShapePrior::landmarks(const Estimate& estimate) const {
    const Eigen::RowVectorXf offsets =
        as_vector(estimate.coefficients).transpose() * as_rows(modes, variances.size(), 2 * mean.size());
    std::vector<Point> points(mean.size());
    for (size_t i = 0; i < mean.size(); ++i)
        points[i] = estimate.to_photograph(mean[i] + Point(offsets[2 * i], offsets[2 * i + 1]));
    return points;
}

size_t GridAxis::pixels() const { return cells * cell_pixels + 2; }

void Features::picture(const Pyramid& pyramid, const Estimate& estimate, std::span<float> pixels) const {
    const Eigen::MatrixXf vertices = bent_grid(*this, pyramid, estimate);
    const size_t width = across.pixels(), stride = chunk_count(width, Lanes::size) * Lanes::size;
    // The same rows, at every pixel along them.
    Rows lines(vertices.rows(), stride);
    for (size_t x = 0; x < stride; ++x) {
        const auto [line, share] = between_lines(across, x);
        lines.col(x) = (1 - share) * vertices.col(line) + share * vertices.col(line + 1);
    }

    RowSampler sample(pyramid[level].pixels(), stride);
    std::vector<float> row(stride);
    for (size_t y = 0; y < down.pixels(); ++y) {
        const auto [line, share] = between_lines(down, y);
        const auto place = [first = &lines(2 * line, 0), stride, share = Lanes(share)](size_t x,
                                                                                       size_t axis) {
            const Lanes before = Lanes::load_unaligned(first + axis * stride + x);
            return fma(share, Lanes::load_unaligned(first + (axis + 2) * stride + x) - before, before);
        };
        // A row runs over into the next, which mends it.
        const bool has_room = y * width + stride <= pixels.size();
        sample(place, has_room ? &pixels[y * width] : row.data());
        if (!has_room) std::copy_n(row.data(), width, &pixels[y * width]);
    }
}

void Features::cells(const Pyramid& pyramid, const Estimate& estimate, std::span<float> cells) const {
    const size_t area = down.pixels() * across.pixels();
    const Buffer<float> pixels = make_buffer<float>(area);
    picture(pyramid, estimate, {pixels.get(), area});
    orientation_cells({pixels.get(), area}, down.cells, across.cells, cells);
}

std::vector<float> Features::edges(const Pyramid& pyramid, const Estimate& estimate) const {
    std::vector<float> counts(down.cells * across.cells), edges(counts.size() * orientation_count);
    for (size_t first : first_cells)
        for (size_t row = 0; row < window; ++row)
            for (size_t column = 0; column < window; ++column) ++counts[first + row * across.cells + column];
    cells(pyramid, estimate, edges);
    size_t kept = 0;
    for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] == 0) continue;
        const Cell cell = Cell::Map(&edges[i * orientation_count]);
        Cell::Map(&edges[kept++ * orientation_count]) = (cell - cell.mean()) * std::sqrt(counts[i]);
    }
    edges.resize(kept * orientation_count);
    as_vector(edges) /= as_vector(edges).norm() + 1e-12f;
    return edges;
}

Estimate Stage::refine(const Pyramid& pyramid, const Estimate& estimate) const {
    const size_t columns = features->across.cells, size = features->down.cells * columns * orientation_count;
    const Buffer<float> cells = make_buffer<float>(size);
    features->cells(pyramid, estimate, {cells.get(), size});

    const size_t window = features->window, modes = estimate.coefficients.size();
    std::vector<float> known;
    known.reserve(2 * features->first_cells.size() + modes + 1);
    const float* weights = filters.data();
    for (size_t first : features->first_cells)
        for (int axis = 0; axis < 2; ++axis) {
            Cell sum = Cell::Zero();
            for (size_t row = 0; row < window; ++row)
                for (size_t column = 0; column < window; ++column, weights += orientation_count)
                    sum += Cell::Map(weights) *
                           Cell::Map(&cells[(first + row * columns + column) * orientation_count]);
            known.push_back(sum.sum());
        }
    known.insert(known.end(), estimate.coefficients.begin(), estimate.coefficients.end());
    known.push_back(1);
    const Eigen::VectorXf update = as_rows(gain, motion_count + modes, known.size()) * as_vector(known);
    return estimate.updated(fitting::as_span(update));
}

}  // namespace facefold::appearance

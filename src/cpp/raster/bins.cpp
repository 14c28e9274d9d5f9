#include "raster/bins.hpp"

#include <bit>
#include <numeric>

#include "raster/triangle_lanes.hpp"
#include "support/records.hpp"

namespace facefold::raster {
namespace {

// The bins of one band; the last takes all taller triangles.
constexpr int heights = 8;
// Neighbours often share a bin, so they take turns at its tallies rather than wait on one. That also parts
// them in the result, so that painting one does not wait on the stores of the last.
constexpr int turns = 8;

// A triangle that reaches further bands, and its bins in them.
struct Overflow {
    std::int32_t triangle, first_bin, last_bin;
};

// Writes each triangle's tally in its first band, or after all bands if it holds no point. Writes whole
// vectors.
template <typename Real>
std::vector<Overflow> classify(const ScreenMesh<Real>& mesh, const Bands& bands, std::size_t begin,
                               std::size_t end, std::int32_t* bins) {
    using Lanes = Batch<Real>;
    constexpr std::size_t lanes = Lanes::size;
    const auto real = [](int value) { return Lanes(static_cast<Real>(value)); };
    const Lanes last_row = real((bands.count - 1) * bands.pitch + bands.rows - 1),
                last_column = real(bands.width - 1);
    const Lanes overlap = real(bands.rows - bands.pitch), per_pitch = Real(1) / real(bands.pitch), zero(0);
    const Lanes last_band = real(bands.count - 1), per_band = real(heights),
                unwanted = real(bands.count) * per_band;
    const Lanes stagger(bands.staggered ? Real(0.5) : Real(0));
    const auto band_of = [&](Lanes row) { return min(floor((row + Real(0.5)) * per_pitch), last_band); };
    const ScreenVertex<Real>* const vertices = mesh.vertices.data();

    std::vector<Overflow> overflows;
    std::int32_t last_few[3 * lanes] = {};
    for (std::size_t at = begin; at < end; at += lanes, bins += lanes) {
        const std::int32_t* corners = &mesh.triangles[3 * at];
        if (at + lanes > end) std::copy_n(corners, 3 * (end - at), last_few), corners = last_few;
        const auto corner = [&](std::size_t which) {
            return gather_records<Real, 2>(
                [&](std::size_t lane) { return vertices + corners[3 * lane + which]; });
        };
        const auto [ax, ay] = corner(0);
        const auto [bx, by] = corner(1);
        const auto [cx, cy] = corner(2);
        const Lanes top = ceil(max(min(min(ay, by), cy), zero)),
                    bottom = floor(min(max(max(ay, by), cy), last_row));
        const Lanes left = min(min(ax, bx), cx), right = max(max(ax, bx), cx), shift = shift_of(top, stagger);
        const auto holds_point = [&](Lanes row, Lanes row_shift) {
            return row <= bottom && ceil(max(left - (edge_tolerance<Real> + row_shift), zero)) <=
                                        min(right + (edge_tolerance<Real> - row_shift), last_column);
        };
        const auto wanted = holds_point(top, shift) || holds_point(top + Real(1), stagger - shift);
        const Lanes height = min(bottom - top, per_band - Real(1));
        const Lanes first =
            select(wanted, fma(band_of(max(top - overlap, zero)), per_band, height), unwanted);
        const Lanes last = fma(band_of(bottom), per_band, height);
        const std::size_t phase = lanes < turns ? at : 0;
        alignas(64) Real firsts[lanes], lasts[lanes];
        first.store_aligned(firsts), last.store_aligned(lasts);
        for (std::size_t lane = 0; lane < lanes; ++lane)
            bins[lane] = static_cast<std::int32_t>(firsts[lane]) * turns +
                         static_cast<std::int32_t>((lane + phase) % turns);
        for (std::uint64_t more = (wanted && last > first).mask(); more; more &= more - 1)
            if (const std::size_t lane = std::countr_zero(more); at + lane < end)
                overflows.push_back({static_cast<std::int32_t>(at + lane), bins[lane] / turns + heights,
                                     static_cast<std::int32_t>(lasts[lane])});
    }
    return overflows;
}

}  // namespace

template <typename Real>
Bins::Bins(const ScreenMesh<Real>& mesh, const Bands& bands, std::size_t begin, std::size_t end)
    : starts_(bands.count + 1) {
    const std::size_t count = end - begin;
    const auto buffer = make_buffer<std::int32_t>(2 * count + Batch<Real>::size);
    std::int32_t *const ranks = buffer.get(), *const bins = ranks + count;
    const std::vector<Overflow> overflows = classify(mesh, bands, begin, end, bins);

    // A counting sort.
    std::vector<std::int32_t> counts((bands.count * heights + 1) * turns + 1);
    std::int32_t* const tallies = counts.data();
    for (std::size_t i = 0; i < count; ++i) ranks[i] = tallies[bins[i]]++;
    const auto for_each_overflow = [&](const auto& visit) {
        for (const Overflow& more : overflows)
            for (int bin = more.first_bin; bin <= more.last_bin; bin += heights)
                visit(bin * turns + turns - 1, more.triangle);
    };
    for_each_overflow([&](std::size_t tally, std::int32_t) { ++tallies[tally]; });
    std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
    for (std::size_t band = 0; band < starts_.size(); ++band) starts_[band] = tallies[band * heights * turns];

    triangles_ = make_buffer<std::int32_t>(counts.back() + slack);
    std::int32_t* const sorted = triangles_.get();
    std::fill_n(sorted + counts.back(), slack, 0);
    for (std::size_t i = 0; i < count; ++i)
        sorted[tallies[bins[i]] + ranks[i]] = static_cast<std::int32_t>(begin + i);
    for_each_overflow(
        [&](std::size_t tally, std::int32_t triangle) { sorted[--tallies[tally + 1]] = triangle; });
}

template Bins::Bins(const ScreenMesh<float>&, const Bands&, std::size_t, std::size_t);
template Bins::Bins(const ScreenMesh<double>&, const Bands&, std::size_t, std::size_t);

}  // namespace facefold::raster

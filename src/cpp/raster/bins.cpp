#include "raster/bins.hpp"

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

// The bins of one triangle in each lane.
template <typename Real>
struct BinLanes {
    Batch<Real> first;  // after all bands, for a triangle whose bounding box holds no point
    Batch<Real> last;   // no more than `first`, unless the triangle reaches further bands
};

template <typename Real>
class Classifier {
    using Lanes = Batch<Real>;

  public:
    Classifier(const ScreenMesh<Real>& mesh, const Bands& bands)
        : vertices_(mesh.vertices.data()),
          last_row_(Real((bands.count - 1) * bands.pitch + bands.rows - 1)),
          last_column_(Real(bands.width - 1)),
          last_band_(Real(bands.count - 1)),
          unwanted_(Real(bands.count * heights)),
          overlap_(Real(bands.rows - bands.pitch)),
          per_pitch_(1 / Real(bands.pitch)),
          stagger_(bands.staggered ? Real(0.5) : Real(0)) {}

    // `corners` has three vertex indices for each lane.
    BinLanes<Real> operator()(const std::int32_t* corners) const {
        const auto corner = [&](std::size_t which) {
            return gather_records<Real, 2>(
                [&](std::size_t lane) { return vertices_ + corners[3 * lane + which]; });
        };
        // Not const: GCC 12 would keep them in memory.
        auto [ax, ay] = corner(0);
        auto [bx, by] = corner(1);
        auto [cx, cy] = corner(2);
        const Lanes zero(0), per_band(heights);
        const Lanes top = ceil(max(min(min(ay, by), cy), zero));
        const Lanes bottom = floor(min(max(max(ay, by), cy), last_row_));
        const Lanes left = min(min(ax, bx), cx), right = max(max(ax, bx), cx);
        const auto holds_point = [&](Lanes row, Lanes shift) {
            return row <= bottom && ceil(max(left - (edge_tolerance<Real> + shift), zero)) <=
                                        min(right + (edge_tolerance<Real> - shift), last_column_);
        };
        const Lanes shift = shift_of(top, stagger_);
        const auto wanted = holds_point(top, shift) || holds_point(top + Real(1), stagger_ - shift);
        const Lanes height = min(bottom - top, per_band - Real(1));
        return {select(wanted, fma(band_of(max(top - overlap_, zero)), per_band, height), unwanted_),
                fma(band_of(bottom), per_band, height)};
    }

  private:
    Lanes band_of(Lanes row) const { return min(floor((row + Real(0.5)) * per_pitch_), last_band_); }

    const ScreenVertex<Real>* vertices_;
    Lanes last_row_, last_column_, last_band_, unwanted_, overlap_, per_pitch_, stagger_;
};

// Writes the number of each triangle's tally in its first bin, in whole vectors.
template <typename Real>
FACEFOLD_FLATTEN std::vector<Overflow> classify(const ScreenMesh<Real>& mesh, const Bands& bands,
                                                std::size_t begin, std::size_t end, std::int32_t* numbers) {
    constexpr std::size_t lanes = lane_count<Real>;
    const Classifier<Real> bins_of(mesh, bands);
    const auto lane_turns = lane_numbers<Real>() - Real(turns) * floor(lane_numbers<Real>() / Real(turns));
    std::vector<Overflow> overflows;
    std::int32_t last_few[3 * lanes] = {};
    for (std::size_t at = begin; at < end; at += lanes, numbers += lanes) {
        const std::int32_t* corners = &mesh.triangles[3 * at];
        if (at + lanes > end) {
            std::copy_n(corners, 3 * (end - at), last_few);
            corners = last_few;
        }
        BinLanes<Real> bins = bins_of(corners);
        const auto first_turn = static_cast<int>(lanes < turns ? (at - begin) % turns : 0);
        (bins.first * Real(turns) + (lane_turns + Real(first_turn))).store_unaligned(numbers);
        for_each_set_bit((bins.last > bins.first).mask(), [&](int lane) {
            if (at + lane >= end) return;
            overflows.push_back({static_cast<std::int32_t>(at + lane), numbers[lane] / turns + heights,
                                 static_cast<std::int32_t>(bins.last.get(lane))});
        });
    }
    return overflows;
}

}  // namespace

template <typename Real>
Bins::Bins(const ScreenMesh<Real>& mesh, const Bands& bands, std::size_t begin, std::size_t end)
    : starts_(bands.count + 1) {
    const std::size_t count = end - begin;
    const auto buffer = make_buffer<std::int32_t>(2 * count + Batch<Real>::size);
    std::int32_t *const ranks = buffer.get(), *const numbers = ranks + count;
    const std::vector<Overflow> overflows = classify(mesh, bands, begin, end, numbers);

    // A counting sort.
    std::vector<std::int32_t> counts((bands.count * heights + 1) * turns + 1);
    std::int32_t* const tallies = counts.data();
    for (std::size_t i = 0; i < count; ++i) ranks[i] = tallies[numbers[i]]++;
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
        sorted[tallies[numbers[i]] + ranks[i]] = static_cast<std::int32_t>(begin + i);
    for_each_overflow(
        [&](std::size_t tally, std::int32_t triangle) { sorted[--tallies[tally + 1]] = triangle; });
}

template Bins::Bins(const ScreenMesh<float>&, const Bands&, std::size_t, std::size_t);
template Bins::Bins(const ScreenMesh<double>&, const Bands&, std::size_t, std::size_t);

}  // namespace facefold::raster

#include "raster/scan_converter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "raster/triangle_lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::raster {
namespace {

// Doubles from 2^52 to 2^53 are whole numbers, stored as such in their low bits.
constexpr int key_bits = 52;
constexpr double lowest_key = 0x1p52, empty_key = 0x1p53 - 1;
constexpr int height_classes = 8;
constexpr std::size_t triangles_per_task = 1 << 14;

// Collects rows of spans, then paints those that hold a point. Drawing each as it came would cost a
// mispredicted branch a row.
template <typename Real>
class SpanPainter {
    static constexpr std::size_t lanes = Batch<Real>::size, capacity = 64;
    static constexpr int brush = 8;

  public:
    SpanPainter(Canvas& canvas, Real top, int triangle_bits)
        : keys_(canvas.row(0)),
          stride_(static_cast<Real>(canvas.stride())),
          top_(top),
          depth_unit_(std::ldexp(1.0, triangle_bits)) {}

    XSIMD_INLINE void add(const SpanLanes<Real>& spans, const std::int32_t* triangles) {
        const Batch<Real> steps = spans.last - spans.first, zero(0);
        const auto keep = [&](Batch<Real> value, Real* column) {
            select(spans.present, value, zero).store_aligned(column + size_);
        };
        keep(fma(spans.y - top_, Batch<Real>(stride_), spans.first), starts_);
        keep(steps, steps_);
        spans.first_depth.store_aligned(depths_ + size_);
        ((spans.last_depth - spans.first_depth) / max(steps, Batch<Real>(1))).store_aligned(slopes_ + size_);
        std::copy_n(triangles, lanes, triangles_ + size_);
        present_ |= spans.present.mask() << size_;
        if ((size_ += lanes) == capacity) flush();
    }

    void flush() {
        alignas(64) std::int32_t starts[capacity], steps[capacity];
        alignas(64) double keys[capacity], slopes[capacity];
        const double first_code = lowest_key + depth_unit_ - 2;
        for (std::size_t i = 0; i < capacity; ++i) {
            starts[i] = static_cast<std::int32_t>(starts_[i]);
            steps[i] = static_cast<std::int32_t>(steps_[i]);
            keys[i] = static_cast<std::int32_t>(depths_[i]) * depth_unit_ + (first_code - triangles_[i]);
            slopes[i] = static_cast<std::int32_t>(slopes_[i]) * depth_unit_;
        }
        double* const canvas = keys_;
        for (std::uint64_t left = present_; left; left &= left - 1) {
            const int i = std::countr_zero(left);
            paint(canvas + starts[i], steps[i] + 1, keys[i], slopes[i]);
        }
        present_ = size_ = 0;
    }

  private:
    static XSIMD_INLINE void paint(double* points, int length, double first_key, double slope) {
        using Keys = Batch<double>;
        constexpr double never = std::numeric_limits<double>::infinity();
        static constexpr double floors[2 * brush] = {0,     0,     0,     0,     0,     0,     0,     0,
                                                     never, never, never, never, never, never, never, never};
        Keys keys = fma(lane_numbers<double>(), Keys(slope), Keys(first_key));
        const Keys advance = Keys(slope) * static_cast<double>(Keys::size);
        const auto stroke = [&](const double* floor) {
            for (std::size_t at = 0; at < brush; at += Keys::size, keys += advance)
                min(max(keys, Keys::load_unaligned(floor + at)), Keys::load_unaligned(points + at))
                    .store_unaligned(points + at);
        };
        for (; length > brush; length -= brush, points += brush) stroke(floors);
        stroke(floors + brush - length);
    }

    double* const keys_;
    const Real stride_, top_;
    const double depth_unit_;
    std::size_t size_ = 0;
    std::uint64_t present_ = 0;
    alignas(64) Real starts_[capacity] = {}, steps_[capacity] = {}, depths_[capacity] = {},
                     slopes_[capacity] = {};
    alignas(64) std::int32_t triangles_[capacity] = {};
};

}  // namespace

Canvas::Canvas(const Bands& bands, std::uint32_t triangle_mask)
    : stride_(bands.width + slack),
      triangle_mask_(triangle_mask),
      keys_(std::make_unique_for_overwrite<double[]>(static_cast<std::size_t>(stride_) * bands.rows)) {
    std::fill(row(0), row(bands.rows), empty_key);
}

template <typename Real>
ScanConverter<Real>::ScanConverter(const ScreenMesh<Real>& mesh, const Bands& bands)
    : mesh_(mesh),
      bands_(bands),
      triangle_bits_(static_cast<int>(std::bit_width(mesh.triangles.size() / 3))),
      bins_(chunk_count(mesh.triangles.size() / 3, triangles_per_task)) {
    parallel_for(mesh.triangles.size() / 3, triangles_per_task, [&](std::size_t begin, std::size_t end) {
        bins_[begin / triangles_per_task] = sort_into_bins(begin, end);
    });
}

template <typename Real>
auto ScanConverter<Real>::sort_into_bins(std::size_t begin, std::size_t end) const -> Bins {
    struct Reach {
        std::int32_t first_bin, end_bin;
    };
    const auto reaches = std::make_unique_for_overwrite<Reach[]>(end - begin);
    const auto last_row = static_cast<Real>((bands_.count - 1) * bands_.pitch + bands_.rows - 1);
    const int overlap = bands_.rows - bands_.pitch;
    Bins bins{std::vector<std::size_t>(static_cast<std::size_t>(bands_.count) * height_classes + 2), nullptr};
    for (std::size_t t = begin; t < end; ++t) {
        const auto y = [&](int corner) { return mesh_.vertices[mesh_.triangles[3 * t + corner]].y; };
        const Real top = std::ceil(std::max(std::min({y(0), y(1), y(2)}), Real(0)));
        const Real bottom = std::min(std::max({y(0), y(1), y(2)}), last_row);
        Reach& reach = reaches[t - begin] = {0, 0};
        if (!(top <= bottom)) continue;
        const int first = static_cast<int>(top), last = static_cast<int>(bottom);
        reach.first_bin = std::max(first - overlap, 0) / bands_.pitch * height_classes +
                          std::min(last - first, height_classes - 1);
        reach.end_bin = std::min(last / bands_.pitch + 1, bands_.count) * height_classes;
        for (int bin = reach.first_bin; bin < reach.end_bin; bin += height_classes) ++bins.starts[bin + 2];
    }
    std::partial_sum(bins.starts.begin(), bins.starts.end(), bins.starts.begin());
    bins.triangles = std::make_unique_for_overwrite<std::int32_t[]>(bins.starts.back());
    for (std::size_t t = begin; t < end; ++t)
        for (int bin = reaches[t - begin].first_bin; bin < reaches[t - begin].end_bin; bin += height_classes)
            bins.triangles[bins.starts[bin + 1]++] = static_cast<std::int32_t>(t);
    return bins;
}

template <typename Real>
Canvas ScanConverter<Real>::draw(int band) const {
    constexpr std::size_t lanes = Batch<Real>::size;
    Canvas canvas(bands_, static_cast<std::uint32_t>((std::uint64_t{1} << triangle_bits_) - 1));
    const auto top = static_cast<Real>(band * bands_.pitch);
    const Window<Real> window{top, top + static_cast<Real>(bands_.rows - 1),
                              static_cast<Real>(bands_.width - 1)};
    // Depths take the middle half of their bits, so that no rounding carries a key out of range.
    const Real levels = std::ldexp(Real(1), std::min(key_bits - triangle_bits_, 31) - 1);
    const Real per_depth = levels / std::max(mesh_.farthest - mesh_.nearest, Real(1e-25));
    SpanPainter<Real> painter(canvas, top, triangle_bits_);

    for (const Bins& bins : bins_) {
        const std::size_t end = bins.starts[(band + 1) * height_classes];
        for (std::size_t next = bins.starts[band * height_classes]; next < end; next += lanes) {
            // Drawing the last triangle again changes nothing.
            std::int32_t triangles[lanes];
            for (std::size_t lane = 0; lane < lanes; ++lane)
                triangles[lane] = bins.triangles[std::min(next + lane, end - 1)];
            const auto corner = [&](std::size_t which) {
                const auto [x, y, depth] = gather_records<Real, 3>([&](std::size_t lane) {
                    return &mesh_.vertices[mesh_.triangles[3 * static_cast<std::size_t>(triangles[lane]) +
                                                           which]];
                });
                return CornerLanes<Real>{x, y, (depth - mesh_.nearest) * per_depth + levels / 2};
            };
            for (TriangleLanes<Real> scan(corner(0), corner(1), corner(2), window); scan.has_rows();)
                painter.add(scan.next_row(), triangles);
        }
    }
    painter.flush();
    return canvas;
}

template class ScanConverter<float>;
template class ScanConverter<double>;

}  // namespace facefold::raster

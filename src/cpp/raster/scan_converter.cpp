#include "raster/scan_converter.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "raster/span_painter.hpp"
#include "support/parallel.hpp"
#include "support/records.hpp"

namespace facefold::raster {
namespace {

constexpr std::size_t triangles_per_task = 1 << 13;

// Draws triangles on one band's canvas.
template <typename Real>
class BandDrawer {
    static constexpr std::size_t lanes = Batch<Real>::size;
    // Vectors of triangles that are set up together, so that their cache misses and divisions overlap.
    static constexpr std::size_t group = 8;

  public:
    BandDrawer(const ScreenMesh<Real>& mesh, const Window<Real>& window, Canvas& canvas, bool staggered)
        : mesh_(mesh),
          window_(window),
          levels_(static_cast<Real>(std::min(Canvas::lowest_key / canvas.depth_unit(), 0x1p31) / 2)),
          per_depth_(levels_ / std::max(mesh.farthest - mesh.nearest, Real(1e-25))),
          painter_(canvas, window.top, staggered) {}

    // The last vector is filled with whatever triangles follow: drawing one twice, or out of its band, does
    // no harm.
    void draw(std::span<const std::int32_t> list) {
        for (std::size_t next = 0; next < list.size(); next += group * lanes) {
            const std::size_t count = std::min(group, chunk_count(list.size() - next, lanes));
            const std::int32_t* triangles = list.data() + next;
            std::int32_t indices[group * lanes][3];
            for (std::size_t i = 0; i < count * lanes; ++i)
                std::memcpy(indices[i], &mesh_.triangles[3 * static_cast<std::size_t>(triangles[i])],
                            sizeof indices[i]);
            CornerLanes<Real> corners[group][3];
            for (std::size_t i = 0; i < count; ++i) gather(indices + i * lanes, corners[i]);
            TriangleLanes<Real> shapes[group];
            for (std::size_t i = 0; i < count; ++i)
                shapes[i] = {corners[i][0], corners[i][1], corners[i][2], window_};
            for (std::size_t i = 0; i < count; ++i) painter_.add(shapes[i], triangles + i * lanes);
        }
    }

    void finish() { painter_.finish(); }

  private:
    XSIMD_INLINE void gather(const std::int32_t (*rows)[3], CornerLanes<Real>* corners) const {
        const ScreenVertex<Real>* const vertices = mesh_.vertices.data();
        for (std::size_t which = 0; which < 3; ++which) {
            auto [x, y, depth] =
                gather_records<Real, 3>([&](std::size_t lane) { return vertices + rows[lane][which]; });
            // Depths take the middle half of their bits, which leaves room for rounding.
            corners[which] = {x, y, (depth - mesh_.nearest) * per_depth_ + levels_ / 2};
        }
    }

    const ScreenMesh<Real> mesh_;
    const Window<Real> window_;
    const Real levels_, per_depth_;
    SpanPainter<Real> painter_;
};

}  // namespace

Canvas::Canvas(const Bands& bands, std::size_t triangle_count)
    : stride_((bands.width + slack + 7) & -8),
      triangle_mask_(static_cast<std::uint32_t>(std::bit_ceil(triangle_count + 1) - 1)),
      keys_(make_buffer<double>(static_cast<std::size_t>(stride_) * bands.rows)) {
    std::fill(row(0), row(bands.rows), 2 * lowest_key - 1);
}

void Canvas::triangles(const double* keys, int step, int count, std::int32_t* __restrict found) const {
    for (int i = 0; i < count; ++i) found[i] = triangle(keys[i * step]);
}

template <typename Real>
ScanConverter<Real>::ScanConverter(const ScreenMesh<Real>& mesh, const Bands& bands)
    : mesh_(mesh), bands_(bands), bins_(chunk_count(mesh.triangles.size() / 3, triangles_per_task)) {
    parallel_for(mesh.triangles.size() / 3, triangles_per_task, [&](std::size_t begin, std::size_t end) {
        bins_[begin / triangles_per_task] = Bins(mesh, bands, begin, end);
    });
}

template <typename Real>
Canvas ScanConverter<Real>::draw(int band) const {
    Canvas canvas(bands_, mesh_.triangles.size() / 3);
    const auto top = static_cast<Real>(band * bands_.pitch);
    BandDrawer<Real> drawer(
        mesh_, {top, top + static_cast<Real>(bands_.rows - 1), static_cast<Real>(bands_.width - 1)}, canvas,
        bands_.staggered);
    for (const Bins& bins : bins_) drawer.draw(bins.triangles(band));
    drawer.finish();
    return canvas;
}

template class ScanConverter<float>;
template class ScanConverter<double>;

}  // namespace facefold::raster

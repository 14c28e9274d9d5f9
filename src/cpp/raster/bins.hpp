// Triangles sorted by the bands that they reach, and then by height, so that a vector's lanes finish
// together.
#pragma once

#include <vector>

#include "raster/screen_mesh.hpp"
#include "support/buffer.hpp"

namespace facefold::raster {

// A grid is drawn in bands that fit a cache. Band b has `rows` rows from `b * pitch`, so bands may overlap.
struct Bands {
    int width, count, pitch, rows;
    bool staggered = false;
};

class Bins {
  public:
    static constexpr int slack = 16;

    Bins() = default;
    // Of the triangles begin ... end - 1, those whose bounding box holds a point of the grid.
    template <typename Real>
    Bins(const ScreenMesh<Real>& mesh, const Bands& bands, std::size_t begin, std::size_t end);

    // `slack` more may be read after the last, and are triangles of the mesh too.
    std::span<const std::int32_t> triangles(int band) const {
        return {triangles_.get() + starts_[band], starts_[band + 1] - starts_[band]};
    }

  private:
    std::vector<std::size_t> starts_;
    Buffer<std::int32_t> triangles_;
};

}  // namespace facefold::raster

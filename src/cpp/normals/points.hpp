// Vertices at a scale where the squares of triangles' areas neither overflow nor vanish.
#pragma once

#include <span>
#include <vector>

namespace facefold::normals {

template <typename T>
class Points {
  public:
    // Throws std::domain_error for a coordinate that is not finite or is past max_magnitude. A mesh
    // that reaches 1/64 to 10^8 units from the origin is used where it lies. Any other is copied,
    // times a power of two, which changes no normal.
    explicit Points(std::span<const T> vertices);
    Points(const Points&) = delete;

    const T* data() const { return data_; }
    T scale() const { return scale_; }

  private:
    const T* data_;
    T scale_ = 1;
    std::vector<T> scaled_;
};

}  // namespace facefold::normals

// One query at a time against a mesh or a cloud, in single precision.
#pragma once

#include <optional>

#include "surface/box_tree.hpp"
#include "surface/surface.hpp"

namespace facefold::surface {

using Triangle = std::array<std::int32_t, 3>;

struct Hit {
    Point point;
    std::uint32_t item;
};

struct Match {
    Point point, normal;
    bool beyond_rim;
};

// The samples in a ball.
struct Patch {
    float count;
    Point centre;
    Eigen::Matrix3f covariance;

    // Zero if they have no plane.
    Point normal() const;
};

// An item is a triangle or, if there are none, a vertex. Its sample is its first corner.
class Surface::Index {
  public:
    Index(std::vector<Point> vertices, std::vector<Triangle> triangles);

    std::optional<Hit> nearest(const Point& query, float limit) const;
    // The tangent plane at a query's nearest point.
    Match match(const Point& query, const Hit& hit, float smoothing) const;
    Patch patch(const Point& middle, float radius) const;
    bool blocks(const Point& origin, const Point& direction) const;
    std::vector<Point> sample(std::size_t count) const;

  private:
    bool is_mesh() const { return !triangles_.empty(); }
    int corner_count() const { return is_mesh() ? 3 : 1; }
    BoxTree build_tree();
    Bounds add_leaf(Leaf leaf);
    // One corner of each item. Spare lanes hold other items'.
    PointLanes corner(Leaf leaf, std::size_t slot, int which = 0) const;
    Match match_cloud(const Point& query, const Point& point, float smoothing) const;
    bool ends_at(const Point& point, const Point& onward, float triangle_size) const;
    float radius_for_a_plane(const Point& middle) const;

    std::vector<Point> vertices_;
    std::vector<Triangle> triangles_;
    // Each corner's x, y and z, in the tree's order, so that a leaf's are one load each.
    std::array<std::array<std::vector<float>, 3>, 3> corners_;
    BoxTree tree_;
};

}  // namespace facefold::surface

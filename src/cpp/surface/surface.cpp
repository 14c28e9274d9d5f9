#include "surface/surface.hpp"

#include <Eigen/Eigenvalues>
#include <limits>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "support/parallel.hpp"
#include "surface/box_tree.hpp"
#include "surface/triangle.hpp"

namespace facefold::surface {
namespace {

using Triangle = std::array<std::int32_t, 3>;
using Row = Eigen::Map<Eigen::Vector3d>;
using ConstRow = Eigen::Map<const Eigen::Vector3d>;

constexpr std::size_t queries_per_task = 512;
constexpr std::size_t items_per_task = 1 << 16;
constexpr double infinity = std::numeric_limits<double>::infinity();
// In the frame's sizes. Fourth powers stay finite.
constexpr double farthest = 1e8;
constexpr float points_for_a_plane = 8;

template <typename Real>
Point to_local(const Real* point, const Frame& frame) {
    const Eigen::Vector3d wide(point[0], point[1], point[2]);
    const auto tame = [](double x) { return static_cast<float>(std::max(-farthest, std::min(farthest, x))); };
    return ((wide - ConstRow(frame.centre)) * (1 / frame.size)).unaryExpr(tame);
}

float to_local(double length, const Frame& frame) {
    return static_cast<float>(std::max(0.0, std::min(4 * farthest, length / frame.size)));
}

Eigen::Vector3d to_world(const Point& point, const Frame& frame) {
    return point.cast<double>() * frame.size + ConstRow(frame.centre);
}

struct Hit {
    Point point;
    std::uint32_t item;
};

struct Match {
    Point point, normal;
    bool beyond_rim;
};

// The points in a ball.
struct Patch {
    float count;
    Point centre;
    Eigen::Matrix3f covariance;

    Point normal() const {
        if (count < 3) return Point::Zero();
        Eigen::SelfAdjointEigenSolver<Eigen::Matrix3f> solver;
        const Point least = solver.computeDirect(covariance).eigenvectors().col(0);
        return least.allFinite() ? least : Point::Zero();
    }
};

Point along_plane(const Point& offset, const Point& normal) { return offset - normal * normal.dot(offset); }

template <typename Body>
void for_each_row(std::size_t count, std::size_t chunk, Body&& body) {
    parallel_for(count, chunk, [&](std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; ++row) body(row);
    });
}

}  // namespace

class Surface::Index {
  public:
    Index(std::vector<Point> vertices, std::vector<Triangle> triangles)
        : vertices_(std::move(vertices)), triangles_(std::move(triangles)), tree_(build_tree()) {}

    std::optional<Hit> nearest(const Point& query, float limit) const {
        std::optional<Hit> hit;
        float reach = limit * limit;
        const PointLanes origin = PointLanes::all(query);
        tree_.search(query, reach, [&](Leaf leaf) {
            Packet offsets = corners(leaf, 0);
            std::array<float, width> squared;
            for (std::size_t slot = 0; slot < leaf.size(); slot += Lanes::size) {
                PointLanes offset = offsets.load(slot) - origin;
                if (is_mesh())
                    offset = nearest_on_triangle(offset, corners(leaf, 1).load(slot) - origin,
                                                 corners(leaf, 2).load(slot) - origin);
                offsets.store(slot, offset);
                dot(offset, offset).store_unaligned(&squared[slot]);
            }
            const auto best =
                std::min_element(squared.begin(), squared.begin() + leaf.size()) - squared.begin();
            if (squared[best] < reach) reach = squared[best], hit = {query + offsets.get(best), leaf[best]};
        });
        return hit;
    }

    bool blocks(const Point& origin, const Point& direction) const {
        float reach = std::numeric_limits<float>::max();
        tree_.trace(origin, direction, reach, [&](Leaf leaf) {
            for (std::size_t slot = 0; slot < leaf.size(); slot += Lanes::size) {
                const auto offset = [&](int which) {
                    return corners(leaf, which).load(slot) - PointLanes::all(origin);
                };
                if (xsimd::any(is_hit(PointLanes::all(direction), offset(0), offset(1), offset(2))))
                    reach = 0;
            }
        });
        return reach == 0;
    }

    Match match(const Point& query, const Hit& hit, float smoothing) const {
        if (!is_mesh()) return match_cloud(query, hit.point, smoothing);
        const auto [a, b, c] = triangles_[hit.item];
        const Point ab = vertices_[b] - vertices_[a], bc = vertices_[c] - vertices_[b], normal = ab.cross(bc);
        if (normal.norm() < smoothing * smoothing) {
            // A vertex is the first corner of two triangles, on average.
            const Patch near = patch(hit.point, smoothing);
            if (near.count >= 2 * points_for_a_plane) return project(query, hit.point, near.centre, near);
        }
        if (!(normal.squaredNorm() > sliver * ab.squaredNorm() * bc.squaredNorm()))
            return {hit.point, Point::Zero(), true};
        const Point unit = normal.normalized();
        return {hit.point, unit,
                ends_at(hit.point, along_plane(query - hit.point, unit), std::sqrt(normal.norm()))};
    }

    // On a mesh, each triangle counts as its first corner.
    Patch patch(const Point& middle, float radius) const {
        const float reach = radius * radius;
        Lanes count = 0, x = 0, y = 0, z = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
        const Lanes lane = xsimd::batch_cast<float>(lane_numbers());
        tree_.search(middle, reach, [&](Leaf leaf) {
            const Packet points = corners(leaf, 0);
            for (std::size_t slot = 0; slot < leaf.size(); slot += Lanes::size) {
                PointLanes p = points.load(slot) - PointLanes::all(middle);
                const auto within = (dot(p, p) < reach) & (lane < static_cast<float>(leaf.size() - slot));
                const Lanes weight = xsimd::select(within, Lanes(1), Lanes(0));
                p = p * weight;
                count += weight, x += p.x, y += p.y, z += p.z;
                xx += p.x * p.x, xy += p.x * p.y, xz += p.x * p.z, yy += p.y * p.y, yz += p.y * p.z,
                    zz += p.z * p.z;
            }
        });
        const float total = xsimd::reduce_add(count);
        const auto mean = [total](const Lanes& sum) {
            return xsimd::reduce_add(sum) / std::max(total, 1.0f);
        };
        const Point offset(mean(x), mean(y), mean(z));
        Eigen::Matrix3f moments;
        moments << mean(xx), mean(xy), mean(xz), mean(xy), mean(yy), mean(yz), mean(xz), mean(yz), mean(zz);
        return {total, middle + offset, moments - offset * offset.transpose()};
    }

    bool is_mesh() const { return !triangles_.empty(); }

  private:
    static xsimd::batch<std::int32_t> lane_numbers() {
        std::array<std::int32_t, Lanes::size> numbers;
        std::iota(numbers.begin(), numbers.end(), 0);
        return xsimd::load_unaligned(numbers.data());
    }

    const Point& corner(std::uint32_t item, int which) const {
        return vertices_[is_mesh() ? triangles_[item][which] : item];
    }

    // Spare slots repeat the last item.
    Packet corners(Leaf leaf, int which) const {
        Packet packet;
        for (std::size_t slot = 0; slot < width; ++slot)
            packet.set(slot, corner(leaf[std::min(slot, leaf.size() - 1)], which));
        return packet;
    }

    BoxTree build_tree() const {
        const auto bound = [this](Leaf leaf) {
            Box box;
            for (const std::uint32_t item : leaf)
                for (int which = 0; which < (is_mesh() ? 3 : 1); ++which) box.extend(corner(item, which));
            return box;
        };
        if (!is_mesh()) return {vertices_, bound};
        std::vector<Point> middles(triangles_.size());
        for_each_row(middles.size(), items_per_task, [&](std::size_t row) {
            const auto [a, b, c] = triangles_[row];
            middles[row] = vertices_[a] + vertices_[b] + vertices_[c];
        });
        return {middles, bound};
    }

    // A short step past a rim finds no surface. Unlike a table of edges, this costs nothing to build
    // and takes no seam between unwelded triangles for a rim.
    bool ends_at(const Point& point, const Point& onward, float triangle_size) const {
        const float step = 0.1f * triangle_size;
        return onward.norm() > step && !nearest(point + onward.normalized() * step, 0.9f * step);
    }

    Match match_cloud(const Point& query, const Point& point, float smoothing) const {
        Patch near = patch(point, smoothing);
        // A wider patch gives the normal, but its centre would sink into a curved surface.
        const Point anchor = near.count >= points_for_a_plane ? near.centre : point;
        if (near.count < points_for_a_plane) near = patch(point, radius_holding(point));
        return project(query, point, anchor, near);
    }

    // The radius of a ball that just holds enough points for a plane.
    float radius_holding(const Point& middle) const {
        std::array<float, static_cast<std::size_t>(points_for_a_plane) + 1> nearest;
        nearest.fill(std::numeric_limits<float>::max());
        tree_.search(middle, nearest.back(), [&](Leaf leaf) {
            for (const std::uint32_t item : leaf) {
                float squared = (vertices_[item] - middle).squaredNorm();
                if (squared >= nearest.back()) continue;
                for (float& kept : nearest)
                    std::tie(kept, squared) = std::pair(std::min(kept, squared), std::max(kept, squared));
            }
        });
        return 1.001f * std::sqrt(std::min(nearest.back(), 1e30f));
    }

    static Match project(const Point& query, const Point& nearest, const Point& anchor, const Patch& near) {
        const Point normal = near.normal();
        const bool beyond = normal.isZero() ||
                            along_plane(query - near.centre, normal).squaredNorm() > near.covariance.trace();
        return {beyond ? nearest : anchor + along_plane(query - anchor, normal), normal, beyond};
    }

    std::vector<Point> vertices_;
    std::vector<Triangle> triangles_;
    BoxTree tree_;
};

template <typename Real>
Surface::Surface(std::span<const Real> vertices, std::span<const std::int32_t> triangles, const Frame& frame)
    : frame_(frame) {
    std::vector<Point> points(vertices.size() / 3);
    for_each_row(points.size(), items_per_task,
                 [&](std::size_t row) { points[row] = to_local(&vertices[3 * row], frame); });
    std::vector<Triangle> faces(triangles.size() / 3);
    for (std::size_t index = 0; index < triangles.size(); ++index) {
        const std::int32_t vertex = faces[index / 3][index % 3] = triangles[index];
        if (static_cast<std::size_t>(vertex) >= points.size())
            throw std::invalid_argument("a triangle's vertex is out of range");
    }
    index_ = std::make_unique<Index>(std::move(points), std::move(faces));
}

template Surface::Surface(std::span<const float>, std::span<const std::int32_t>, const Frame&);
template Surface::Surface(std::span<const double>, std::span<const std::int32_t>, const Frame&);

Surface::~Surface() = default;

void Surface::closest(std::span<const double> queries, double limit, double smoothing,
                      const Matches& matches) const {
    for_each_row(matches.distances.size(), queries_per_task, [&](std::size_t row) {
        const Point query = to_local(&queries[3 * row], frame_);
        const auto hit = index_->nearest(query, to_local(limit, frame_));
        const Match match =
            hit ? index_->match(query, *hit, to_local(smoothing, frame_)) : Match{query, Point::Zero(), true};
        const Eigen::Vector3d point = to_world(match.point, frame_);
        Row{&matches.points[3 * row]} = point;
        Row{&matches.normals[3 * row]} = match.normal.cast<double>();
        matches.distances[row] = hit ? (point - ConstRow(&queries[3 * row])).norm() : infinity;
        matches.beyond_rim[row] = match.beyond_rim;
    });
}

void Surface::nearest(std::span<const double> queries, double limit, std::span<std::int32_t> items,
                      std::span<double> distances) const {
    for_each_row(items.size(), queries_per_task, [&](std::size_t row) {
        const auto hit = index_->nearest(to_local(&queries[3 * row], frame_), to_local(limit, frame_));
        items[row] = hit ? static_cast<std::int32_t>(hit->item) : -1;
        distances[row] = hit ? (to_world(hit->point, frame_) - ConstRow(&queries[3 * row])).norm() : infinity;
    });
}

void Surface::blocked(std::span<const double> origins, std::span<const double> directions,
                      std::span<bool> met) const {
    for_each_row(met.size(), queries_per_task, [&](std::size_t row) {
        const Point direction = ConstRow(&directions[3 * row]).normalized().cast<float>();
        met[row] = index_->is_mesh() && index_->blocks(to_local(&origins[3 * row], frame_), direction);
    });
}

void Surface::planes(std::span<const double> queries, double radius, std::span<double> centres,
                     std::span<double> normals) const {
    for_each_row(queries.size() / 3, queries_per_task, [&](std::size_t row) {
        const Patch near = index_->patch(to_local(&queries[3 * row], frame_), to_local(radius, frame_));
        Row{&centres[3 * row]} = to_world(near.centre, frame_);
        Row{&normals[3 * row]} = near.normal().cast<double>();
    });
}

}  // namespace facefold::surface

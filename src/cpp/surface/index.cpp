#include "surface/index.hpp"

#include <Eigen/Eigenvalues>
#include <limits>

#include "support/parallel.hpp"
#include "surface/triangle.hpp"

namespace facefold::surface {
namespace {

constexpr std::size_t triangles_per_task = 1 << 16;
constexpr int points_for_a_plane = 8;

Mask<float> holds_item(Leaf leaf, std::size_t slot) {
    return lane_numbers<float>() < static_cast<float>(leaf.items.size() - slot);
}

Point along_plane(const Point& offset, const Point& normal) { return offset - normal * normal.dot(offset); }

// Onto the plane through `anchor` that lies as the patch does, unless that is outside the patch.
Match project(const Point& query, const Point& nearest, const Point& anchor, const Patch& patch) {
    const Point normal = patch.normal();
    const bool beyond =
        normal.isZero() || along_plane(query - patch.centre, normal).squaredNorm() > patch.covariance.trace();
    return {beyond ? nearest : anchor + along_plane(query - anchor, normal), normal, beyond};
}

}  // namespace

Point Patch::normal() const {
    if (count < 3) return Point::Zero();
    Eigen::SelfAdjointEigenSolver<Eigen::Matrix3f> solver;
    const Point least = solver.computeDirect(covariance).eigenvectors().col(0);
    return least.allFinite() ? least : Point::Zero();
}

Surface::Index::Index(std::vector<Point> vertices, std::vector<Triangle> triangles)
    : vertices_(std::move(vertices)), triangles_(std::move(triangles)), tree_(build_tree()) {}

std::optional<Hit> Surface::Index::nearest(const Point& query, float limit) const {
    std::optional<Hit> hit;
    float reach = limit * limit;
    const PointLanes origin = PointLanes::all(query);
    tree_.search(query, reach, [&](Leaf leaf) {
        for (std::size_t slot = 0; slot < leaf.items.size(); slot += Lanes::size) {
            PointLanes offset = corner(leaf, slot) - origin;
            if (is_mesh())
                offset = nearest_on_triangle(offset, corner(leaf, slot, 1) - origin,
                                             corner(leaf, slot, 2) - origin);
            const Lanes squared = dot(offset, offset);
            const auto is_nearer = (squared < reach) & holds_item(leaf, slot);
            if (xsimd::none(is_nearer)) continue;
            reach = xsimd::reduce_min(xsimd::select(is_nearer, squared, Lanes(reach)));
            const int lane = std::countr_zero((is_nearer & (squared == reach)).mask());
            hit = {query + Point(offset.x.get(lane), offset.y.get(lane), offset.z.get(lane)),
                   leaf.items[slot + lane]};
        }
    });
    return hit;
}

Match Surface::Index::match(const Point& query, const Hit& hit, float smoothing) const {
    if (!is_mesh()) return match_cloud(query, hit.point, smoothing);
    const auto [a, b, c] = triangles_[hit.item];
    const Point ab = vertices_[b] - vertices_[a], bc = vertices_[c] - vertices_[b], normal = ab.cross(bc);
    if (normal.norm() < smoothing * smoothing) {
        // A vertex is the first corner of two triangles, on average.
        const Patch around = patch(hit.point, smoothing);
        if (around.count >= 2 * points_for_a_plane) {
            Match smoothed = project(query, hit.point, around.centre, around);
            if (smoothed.normal.dot(normal) < 0) smoothed.normal *= -1;
            return smoothed;
        }
    }
    if (!(normal.squaredNorm() > sliver * ab.squaredNorm() * bc.squaredNorm()))
        return {hit.point, Point::Zero(), true};
    const Point unit = normal.normalized();
    return {hit.point, unit,
            ends_at(hit.point, along_plane(query - hit.point, unit), std::sqrt(normal.norm()))};
}

Patch Surface::Index::patch(const Point& middle, float radius) const {
    const float reach = radius * radius;
    Lanes count = 0, x = 0, y = 0, z = 0, xx = 0, xy = 0, xz = 0, yy = 0, yz = 0, zz = 0;
    tree_.visit_within(middle, reach, [&](Leaf leaf) {
        for (std::size_t slot = 0; slot < leaf.items.size(); slot += Lanes::size) {
            PointLanes p = corner(leaf, slot) - PointLanes::all(middle);
            const Lanes weight = where((dot(p, p) < reach) & holds_item(leaf, slot), Lanes(1));
            p = p * weight;
            count += weight, x += p.x, y += p.y, z += p.z;
            xx += p.x * p.x, xy += p.x * p.y, xz += p.x * p.z;
            yy += p.y * p.y, yz += p.y * p.z, zz += p.z * p.z;
        }
    });
    const float total = xsimd::reduce_add(count);
    const auto mean = [total](const Lanes& sum) { return xsimd::reduce_add(sum) / std::max(total, 1.0f); };
    const Point offset(mean(x), mean(y), mean(z));
    Eigen::Matrix3f moments;
    moments << mean(xx), mean(xy), mean(xz), mean(xy), mean(yy), mean(yz), mean(xz), mean(yz), mean(zz);
    return {total, middle + offset, moments - offset * offset.transpose()};
}

bool Surface::Index::blocks(const Point& origin, const Point& direction) const {
    if (!is_mesh()) return false;
    float reach = std::numeric_limits<float>::max();
    tree_.trace(origin, direction, reach, [&](Leaf leaf) {
        for (std::size_t slot = 0; slot < leaf.items.size(); slot += Lanes::size) {
            const auto offset = [&](int which) {
                return corner(leaf, slot, which) - PointLanes::all(origin);
            };
            if (xsimd::any(is_hit(PointLanes::all(direction), offset(0), offset(1), offset(2)))) reach = 0;
        }
    });
    return reach == 0;
}

BoxTree Surface::Index::build_tree() {
    for (auto& axes : std::span(corners_).first(corner_count()))
        for (auto& axis : axes) axis.resize((is_mesh() ? triangles_.size() : vertices_.size()) + width);
    const auto bound = [this](Leaf leaf) { return add_leaf(leaf); };
    if (!is_mesh()) return {vertices_, bound};
    std::vector<Point> middles(triangles_.size());
    parallel_for(middles.size(), triangles_per_task, [&](std::size_t begin, std::size_t end) {
        for (std::size_t row = begin; row < end; ++row) {
            const auto [a, b, c] = triangles_[row];
            middles[row] = vertices_[a] + vertices_[b] + vertices_[c];
        }
    });
    return {middles, bound};
}

Bounds Surface::Index::add_leaf(Leaf leaf) {
    std::array<Packet, 3> packets;
    for (int which = 0; which < corner_count(); ++which) {
        // Spare slots repeat the last item. Leaves come in order, so the next one overwrites them.
        for (std::size_t slot = 0; slot < width; ++slot) {
            const std::uint32_t item = leaf.items[std::min(slot, leaf.items.size() - 1)];
            packets[which].set(slot, vertices_[is_mesh() ? triangles_[item][which] : item]);
        }
        std::ranges::copy(packets[which].x, &corners_[which][0][leaf.first]);
        std::ranges::copy(packets[which].y, &corners_[which][1][leaf.first]);
        std::ranges::copy(packets[which].z, &corners_[which][2][leaf.first]);
    }
    const Packet& first = packets[0];
    const Point a = first.get(0);
    // In Morton order, the first, middle and last points are far apart.
    if (!is_mesh())
        return enclose({&first, 1}, (first.get(leaf.items.size() / 2) - a).cross(first.get(width - 1) - a));
    return enclose(packets, (packets[1].get(0) - a).cross(packets[2].get(0) - a));
}

PointLanes Surface::Index::corner(Leaf leaf, std::size_t slot, int which) const {
    const auto load = [&](int axis) {
        return Lanes::load_unaligned(&corners_[which][axis][leaf.first + slot]);
    };
    return {load(0), load(1), load(2)};
}

Match Surface::Index::match_cloud(const Point& query, const Point& point, float smoothing) const {
    const Patch around = patch(point, smoothing);
    if (around.count >= points_for_a_plane) return project(query, point, around.centre, around);
    // A wider patch gives the normal, but its centre would sink into a curved surface.
    return project(query, point, point, patch(point, radius_for_a_plane(point)));
}

// A short step past a rim finds no surface. Unlike a table of edges, this costs nothing to build
// and takes no seam between unwelded triangles for a rim.
bool Surface::Index::ends_at(const Point& point, const Point& onward, float triangle_size) const {
    const float step = 0.1f * triangle_size;
    return onward.norm() > step && !nearest(point + onward.normalized() * step, 0.9f * step);
}

float Surface::Index::radius_for_a_plane(const Point& middle) const {
    // The least squared distances so far, in order. Each new one is sifted in without a branch.
    std::array<float, points_for_a_plane + 1> least;
    least.fill(1e30f);
    tree_.search(middle, least.back(), [&](Leaf leaf) {
        for (std::size_t row = leaf.first; row < leaf.first + leaf.items.size(); ++row) {
            const auto& [x, y, z] = corners_[0];
            float squared = (Point(x[row], y[row], z[row]) - middle).squaredNorm();
            for (float& kept : least) {
                const float larger = std::max(kept, squared);
                kept = std::min(kept, squared), squared = larger;
            }
        }
    });
    return 1.001f * std::sqrt(least.back());
}

}  // namespace facefold::surface

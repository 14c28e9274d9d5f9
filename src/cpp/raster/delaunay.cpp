#include "raster/delaunay.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace facefold::raster {
namespace {

struct Site {
    double x, y;
    std::int32_t index;
};

// Zero unless the sum is clear of its terms' rounding, so every decision that is taken is right.
int certain_sign(double sum, double terms) { return (sum > 1e-14 * terms) - (sum < -1e-14 * terms); }

// Positive for a counter-clockwise turn.
int turn(const Site& a, const Site& b, const Site& c) {
    const double left = (b.x - a.x) * (c.y - a.y), right = (b.y - a.y) * (c.x - a.x);
    return certain_sign(left - right, std::abs(left) + std::abs(right));
}

// Positive if d is inside the circle through the counter-clockwise a, b and c.
int encircles(const Site& a, const Site& b, const Site& c, const Site& d) {
    double sum = 0, terms = 0;
    const auto add = [&](const Site& lifted, const Site& p, const Site& q) {
        const double height = (lifted.x - d.x) * (lifted.x - d.x) + (lifted.y - d.y) * (lifted.y - d.y);
        const double left = (p.x - d.x) * (q.y - d.y), right = (p.y - d.y) * (q.x - d.x);
        sum += height * (left - right);
        terms += height * (std::abs(left) + std::abs(right));
    };
    add(a, b, c), add(b, c, a), add(c, a, b);
    // A wider doubt, so that points which were on one circle before they were rounded count as a tie.
    return certain_sign(sum, 1e3 * terms);
}

// Half-edges come in pairs, e and e ^ 1. Each has its triangle on its left, unless it is outside the hull.
class Sweep {
  public:
    explicit Sweep(std::span<const Site> sites) : sites_(sites) {
        edges_.reserve(6 * sites.size());
        for (int site = 1; site < std::ssize(sites); ++site) {
            const int spoke = connect(site - 1, site);
            extend(lower_hull_, spoke, -1);
            extend(upper_hull_, spoke, 1);
            restore_empty_circles();
        }
    }

    Triangulation result() const {
        Triangulation found{{}, true};
        found.triangles.reserve(edges_.size());
        for (int e = 0; e < std::ssize(edges_); ++e) {
            if (e % 2 && is_inner(e) && circle_test(e) == 0) found.is_unique = false;
            if (e < next(e) && e < next(next(e)))
                for (const int side : {e, next(e), next(next(e))})
                    found.triangles.push_back(origin(side).index);
        }
        return found;
    }

  private:
    struct HalfEdge {
        int origin, next;
    };

    int next(int edge) const { return edges_[edge].next; }
    const Site& origin(int edge) const { return sites_[edges_[edge].origin]; }
    bool is_inner(int edge) const { return next(edge) >= 0 && next(edge ^ 1) >= 0; }
    int circle_test(int e) const {
        return encircles(origin(e), origin(e ^ 1), origin(next(next(e))), origin(next(next(e ^ 1))));
    }

    int connect(int from, int to) {
        edges_.push_back({from, -1});
        edges_.push_back({to, -1});
        return static_cast<int>(edges_.size()) - 2;
    }

    void enclose(int a, int b, int c) { edges_[a].next = b, edges_[b].next = c, edges_[c].next = a; }

    // A hull's edges run in the sweep's direction. Each that the new site sees gains a triangle.
    void extend(std::vector<int>& hull, int spoke, int outward) {
        const int site = edges_[spoke ^ 1].origin;
        for (; !hull.empty() && turn(origin(hull.back()), origin(spoke), sites_[site]) == outward;
             hull.pop_back()) {
            const int base = hull.back(), rim = connect(edges_[base].origin, site);
            if (outward > 0)
                enclose(base, spoke, rim ^ 1);
            else
                enclose(base ^ 1, rim, spoke ^ 1);
            suspects_.push_back(outward > 0 ? base : base ^ 1);
            spoke = rim;
        }
        hull.push_back(spoke);
    }

    // Each suspect edge lies opposite the new site.
    void restore_empty_circles() {
        while (!suspects_.empty()) {
            const int e = suspects_.back(), twin = e ^ 1;
            suspects_.pop_back();
            if (!is_inner(e) || circle_test(e) <= 0) continue;
            const int to_site = next(e), from_site = next(to_site), to_far = next(twin),
                      from_far = next(to_far);
            edges_[e].origin = edges_[from_far].origin;
            edges_[twin].origin = edges_[from_site].origin;
            enclose(e, from_site, to_far);
            enclose(twin, from_far, to_site);
            suspects_.push_back(to_far);
            suspects_.push_back(from_far);
        }
    }

    std::span<const Site> sites_;
    std::vector<HalfEdge> edges_;
    std::vector<int> lower_hull_, upper_hull_, suspects_;
};

}  // namespace

Triangulation triangulate(std::span<const double> points) {
    std::vector<Site> sites(points.size() / 2);
    for (std::size_t i = 0; i < sites.size(); ++i)
        sites[i] = {points[2 * i], points[2 * i + 1], static_cast<std::int32_t>(i)};
    std::sort(sites.begin(), sites.end(), [](const Site& a, const Site& b) {
        return std::tie(a.x, a.y, a.index) < std::tie(b.x, b.y, b.index);
    });
    const auto end = std::unique(sites.begin(), sites.end(),
                                 [](const Site& a, const Site& b) { return a.x == b.x && a.y == b.y; });
    Triangulation found = Sweep({sites.begin(), end}).result();
    found.is_unique &= end == sites.end();
    return found;
}

}  // namespace facefold::raster

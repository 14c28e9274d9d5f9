#include "nonrigid/refine.hpp"

#include <cmath>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>

#include "fitting/loss.hpp"
#include "nonrigid/membrane.hpp"
#include "terms/point_to_plane.hpp"

namespace facefold::nonrigid {
namespace {

using Points = Eigen::Matrix3Xd;

// Lengths are shares of the mesh's size, which is about 70 mm for a face.

// The membrane's length falls in stages, each of which ends when the vertices' mean move is small.
constexpr float first_length = 0.1f, last_length = 0.002f, settled = 0.001f;
constexpr int stages = 8, most_steps_per_stage = 4;
// It stays above some times the median distance, or the mesh would slide to fit the scan's noise.
constexpr float lengths_per_median = 12;
// What lies farther than the first from the fit is no part of the shape. Within the second, a vertex has
// reached the scan, unless it is hidden and another part of the mesh is nearer there by the third.
constexpr float reach = 0.2f, tolerance = 0.03f, rivalled = 0.003f;
// Where the fit is unsure of a fold's slope, the surfaces may cross at up to 75 degrees.
constexpr float least_cosine = 0.25f;
// A scan's normals tell its outside if this share of them agree with the mesh's.
constexpr float wound_alike = 0.9f;
// Clutter is told at this length, by the squared sine between its normals and the mesh's, here that of 8
// degrees, where the fit's radius of curvature is large. A small region has this share of the matches.
constexpr float judging_length = 0.05f, roughest_skin = 0.02f, least_radius = 0.25f, small_region = 0.03f;
// Searching a tree is most of the work. So the vertices take turns, and so do the samples, which walk over
// the mesh in between.
constexpr int turns = 4, longest_walk = 8, enough_for_a_median = 1000;

Eigen::Map<const Points> as_points(std::span<const double> rows) {
    return {rows.data(), 3, std::ssize(rows) / 3};
}

template <typename Matrix>
auto as_span(Matrix& matrix) {
    return std::span(matrix.data(), matrix.size());
}

Field padded(const Points& points) {
    Field field = Field::Zero(4, points.cols());
    field.topRows<3>() = points.cast<float>();
    return field;
}

struct Match {
    Pull pull;
    Vector offset;  // from the mesh to the scan
    float cosine;   // between their normals
};

class Refinement {
  public:
    Refinement(const Template& mesh, const Scan& scan)
        : mesh_(mesh),
          closest_(fitting::closest_points_on(scan.surface)),
          is_cloud_(scan.is_cloud),
          centre_(as_points(mesh.fitted).rowwise().mean()),
          fitted_(to_local(as_points(mesh.fitted))),
          x_(fitted_),
          samples_(to_local(as_points(scan.samples))),
          sample_normals_(padded(as_points(scan.normals))),
          membrane_(to_local(as_points(mesh.rest)), mesh.triangles),
          corners_(x_.cols(), -1),
          sample_triangles_(samples_.cols(), -1),
          is_covered_(x_.cols()) {
        for (int corner = 0; corner < std::ssize(mesh.triangles); ++corner)
            corners_[mesh.triangles[corner]] = corner;
    }

    // Returns the vertices' mean move.
    float step(float length) {
        const int number = steps_taken_++;
        const Field before = x_;
        start_matching();
        const int stride = std::clamp(int(x_.cols() / enough_for_a_median), 1, turns);
        match_vertices(number % stride, stride, false);
        if (number == 0) side_ = agreed_side();
        // Half as often, once all the samples have come in.
        if (number % (searches_ < turns ? 2 : 4) == 0) search_for_samples(searches_++ % turns);
        match_samples();
        if (length < judging_length && !std::exchange(has_judged_, true)) find_clutter();
        std::erase_if(matches_, [&](const Match& match) { return !is_plausible(match); });

        std::vector<double> distances;
        for (std::size_t i = 0; i < matches_.size(); i += matches_.size() / enough_for_a_median + 1)
            distances.push_back(matches_[i].offset.norm());
        const fitting::RobustLoss loss(distances, std::max(tolerance, length));
        pulls_.clear();
        for (const Match& match : matches_)
            pulls_.emplace_back(match.pull).weight *=
                float(loss.weight(match.offset.norm())) * match.cosine * match.cosine;
        membrane_.step(x_, pulls_, std::max(length, lengths_per_median * float(fitting::median(distances))));
        membrane_.unfold(x_, 3);  // `finish` leaves none
        return (x_ - before).colwise().norm().mean();
    }

    // Puts each vertex that has reached the scan exactly on it.
    void finish(std::span<double> vertices, std::span<bool> matched) {
        constexpr int until_unfolded = 1000;
        start_matching();
        match_vertices(0, 1, true);
        std::ranges::fill(matched, false);
        std::erase_if(matches_, [&](const Match& match) {
            return !is_plausible(match) || match.offset.norm() > tolerance;
        });
        drop_rivalled();
        for (const Match& match : matches_) {
            x_.col(vertex_of(match)) += match.offset;
            matched[vertex_of(match)] = true;
        }
        membrane_.unfold(x_, until_unfolded);
        Eigen::Map<Points>(vertices.data(), 3, x_.cols()) = to_world(x_);
    }

  private:
    static int largest(const Eigen::Vector3f& values) {
        return int(std::ranges::max_element(values) - values.begin());
    }

    Field to_local(const Points& points) const { return padded((points.colwise() - centre_) / mesh_.size); }
    Points to_world(const Field& x) const {
        return (x.topRows<3>().cast<double>() * mesh_.size).colwise() + centre_;
    }

    EIGEN_ALWAYS_INLINE static Vector at(const Field& field, const Triangle& t,
                                         const Eigen::Vector3f& barycentric) {
        return field.col(t[0]) * barycentric[0] + field.col(t[1]) * barycentric[1] +
               field.col(t[2]) * barycentric[2];
    }

    void start_matching() {
        normals_ = membrane_.vertex_normals(x_);
        matches_.clear();
    }

    // 1 if the scan's normals point as the mesh's do, -1 if against them, and 0 if they are mixed.
    float agreed_side() const {
        const auto agreeing =
            std::ranges::count_if(matches_, [](const Match& match) { return match.cosine > 0; });
        const float share = float(agreeing) / float(std::max<std::size_t>(matches_.size(), 1));
        return float(share > wound_alike) - float(1 - share > wound_alike);
    }

    int vertex_of(const Match& match) const {
        return membrane_.triangles()[match.pull.triangle][largest(match.pull.barycentric)];
    }

    bool is_in_reach(const Match& match) const {
        const int vertex = vertex_of(match);
        return std::abs(match.pull.normal.dot(x_.col(vertex) + match.offset - fitted_.col(vertex))) < reach;
    }

    bool is_plausible(const Match& match) const {
        const int vertex = vertex_of(match);
        // What is hidden has a match only where the scan plainly has it too.
        if (is_covered_[vertex] || (!mesh_.exposed[vertex] && match.offset.norm() > tolerance)) return false;
        return (side_ != 0 ? side_ * match.cosine : std::abs(match.cosine)) > least_cosine &&
               is_in_reach(match);
    }

    // A hidden vertex gives way where another part of the mesh is nearer to the scan.
    void drop_rivalled() {
        const auto is_exposed = [&](const Match& match) { return mesh_.exposed[vertex_of(match)]; };
        std::vector<Match> hidden;
        std::ranges::remove_copy_if(matches_, std::back_inserter(hidden), is_exposed);
        if (hidden.empty()) return;
        std::erase_if(matches_, std::not_fn(is_exposed));
        Points found(3, hidden.size());
        for (std::size_t i = 0; i < hidden.size(); ++i)
            found.col(i) = (x_.col(vertex_of(hidden[i])) + hidden[i].offset).head<3>().cast<double>();
        const std::vector<double> gaps = nearest_triangles(found).second;
        for (std::size_t i = 0; i < hidden.size(); ++i)
            if (hidden[i].offset.norm() <= gaps[i] + rivalled) matches_.push_back(hidden[i]);
    }

    // Hair and clothes stand out from the fit as a swelling does, but they are rough where the model is
    // smooth. Each connected region that stands out is judged as a whole, while the mesh is still too stiff
    // to follow it.
    void find_clutter() {
        std::vector<bool> is_raised(x_.cols());
        for (int vertex = 0; vertex < x_.cols(); ++vertex)
            is_raised[vertex] = normals_.col(vertex).dot(x_.col(vertex) - fitted_.col(vertex)) > tolerance;
        const std::vector<int> regions = membrane_.regions(is_raised);
        // Each region's sum of misfits, and their count.
        Eigen::Array2Xf sums = Eigen::Array2Xf::Zero(2, std::ranges::max(regions) + 1);
        std::vector<double> misfits;
        const Field normals = membrane_.vertex_normals(fitted_);
        for (const Match& match : matches_) {
            const Triangle& t = membrane_.triangles()[match.pull.triangle];
            const auto spread = [&](const Field& at) {
                return (at(Eigen::all, t).colwise() - at.col(t[0])).norm();
            };
            if (least_radius * spread(normals) > spread(fitted_)) continue;
            const float misfit = is_in_reach(match) ? 1 - match.cosine * match.cosine : 1;
            sums.col(regions[vertex_of(match)]) += Eigen::Array2f(misfit, 1);
            misfits.push_back(misfit);
        }
        // A small region needs more evidence, and so does any on a noisy scan.
        const Eigen::ArrayXf roughness =
            sums.row(0) / (sums.row(1) + small_region * float(misfits.size()) + 1);
        const float limit = roughest_skin + float(fitting::median(std::move(misfits)));
        for (int vertex = 0; vertex < x_.cols(); ++vertex)
            is_covered_[vertex] = is_raised[vertex] && roughness[regions[vertex]] > limit;
    }

    // Every `stride`th vertex's closest point on the scan. A hidden vertex, as in the lining of the lips,
    // would find the skin over it, so it moves only if the scan's samples seek it.
    void match_vertices(int first, int stride, bool hidden_too) {
        std::vector<int> chosen;
        for (int vertex = first; vertex < x_.cols(); vertex += stride)
            if (corners_[vertex] >= 0 && (hidden_too || mesh_.exposed[vertex])) chosen.push_back(vertex);
        const Points queries = to_world(x_(Eigen::all, chosen));
        Points points(3, chosen.size()), planes(3, chosen.size());
        std::vector<double> distances(chosen.size());
        Eigen::VectorX<bool> beyond_rim(chosen.size());
        closest_(as_span(queries), reach * mesh_.size, mesh_.size,
                 {as_span(points), as_span(planes), distances, as_span(beyond_rim)});
        const Field places = to_local(points), normals = padded(planes);
        for (int i = 0; i < std::ssize(chosen); ++i) {
            const int vertex = chosen[i], corner = corners_[vertex];
            const Vector normal = normals.col(i);
            Vector offset = places.col(i) - x_.col(vertex);
            if (beyond_rim[i]) {
                // A chance gap between a cloud's points is no hole.
                if (!is_cloud_ || distances[i] > tolerance * mesh_.size) continue;
                offset = normal.dot(offset) * normal;
            }
            const Pull pull{corner / 3, Eigen::Vector3f::Unit(corner % 3), normal, normal.dot(offset),
                            float(stride)};
            matches_.push_back({pull, offset, normal.dot(normals_.col(vertex))});
        }
    }

    // The mesh's nearest triangle to each point, and its distance.
    std::pair<std::vector<std::int32_t>, std::vector<double>> nearest_triangles(const Points& points) const {
        const Eigen::Matrix3Xf vertices = x_.topRows<3>();
        const surface::Surface surface(as_span(vertices), mesh_.triangles, {{0, 0, 0}, 1});
        std::vector<std::int32_t> nearest(points.cols());
        std::vector<double> distances(points.cols());
        surface.nearest(as_span(points), reach, nearest, distances);
        return {std::move(nearest), std::move(distances)};
    }

    // Finds the nearest triangle of the samples whose turn it is.
    void search_for_samples(int turn) {
        std::vector<int> chosen;
        for (int sample = turn; sample < samples_.cols(); sample += turns) chosen.push_back(sample);
        const auto nearest = nearest_triangles(samples_(Eigen::seqN(0, 3), chosen).cast<double>()).first;
        for (std::size_t i = 0; i < chosen.size(); ++i) sample_triangles_[chosen[i]] = nearest[i];
    }

    // Walks from a triangle to the one that lies under a point. There is none if the mesh ends first.
    std::optional<Pull> walk(const Vector& point, int& triangle) const {
        for (int moves = 0, previous = -1;; ++moves) {
            const Triangle& t = membrane_.triangles()[triangle];
            const Vector a = x_.col(t[0]) - point, b = x_.col(t[1]) - point, c = x_.col(t[2]) - point;
            const Vector normal = area_vector(x_, t);
            const Eigen::Vector3f areas(normal.dot(b.cross3(c)), normal.dot(c.cross3(a)),
                                        normal.dot(a.cross3(b)));
            const int behind = largest(-areas), next = membrane_.neighbour(triangle, behind);
            if (!(areas.sum() > 0) || (areas[behind] < 0 && next < 0)) return {};
            // A point above a ridge lies over neither side.
            if (areas[behind] >= 0 || next == previous || moves == longest_walk) {
                const Eigen::Vector3f inside = areas.cwiseMax(0);
                const Vector unit = normal.normalized();
                return Pull{triangle, inside / inside.sum(), unit, -unit.dot(a), 1};
            }
            previous = std::exchange(triangle, next);
        }
    }

    void match_samples() {
        for (int sample = 0; sample < samples_.cols(); ++sample) {
            if (sample_triangles_[sample] < 0) continue;
            const auto pull = walk(samples_.col(sample), sample_triangles_[sample]);
            if (!pull) continue;
            const Triangle& t = membrane_.triangles()[pull->triangle];
            const float cosine =
                at(normals_, t, pull->barycentric).normalized().dot(sample_normals_.col(sample));
            matches_.push_back({*pull, samples_.col(sample) - at(x_, t, pull->barycentric), cosine});
        }
    }

    const Template& mesh_;
    fitting::ClosestPoints closest_;
    bool is_cloud_;
    Eigen::Vector3d centre_;
    Field fitted_, x_, normals_, samples_, sample_normals_;
    Membrane membrane_;
    std::vector<int> corners_;           // one of each vertex's, as 3 * triangle + corner, or -1
    std::vector<int> sample_triangles_;  // where each was last found, or -1
    std::vector<bool> is_covered_;       // by hair or clothes
    std::vector<Match> matches_;
    std::vector<Pull> pulls_;
    float side_ = 0;
    int steps_taken_ = 0, searches_ = 0;
    bool has_judged_ = false;
};

}  // namespace

void refine(const Template& mesh, const Scan& scan, std::span<double> vertices, std::span<bool> matched) {
    Refinement refinement(mesh, scan);
    for (int stage = 0; stage < stages; ++stage) {
        const float length = first_length * std::pow(last_length / first_length, float(stage) / (stages - 1));
        for (int step = 0; step < most_steps_per_stage; ++step)
            if (refinement.step(length) < settled) break;
    }
    refinement.finish(vertices, matched);
}

}  // namespace facefold::nonrigid

#include "terms/normal_map.hpp"

#include "fitting/gauss_newton.hpp"
#include "fitting/loss.hpp"
#include "fitting/noise.hpp"
#include "support/lanes.hpp"
#include "terms/point_term.hpp"

namespace facefold::fitting {
namespace {

using Eigen::Vector3f;
using Eigen::Vector4f;

// A vertex seen more obliquely than this cosine is too near an edge to be sampled.
constexpr float least_facing = 0.2f;
// A vertex is on the map if this much of its pixel is, so that no edge is blended in.
constexpr float covered = 0.99f;
// Visibility is found again when the view has turned by five degrees.
constexpr double same_view_cosine = 0.996;
// The level of the map that has the model's features, but little noise.
constexpr std::size_t smooth_level = 1;

// The map at a point: its unit normal, that normal's derivatives by x and y, and the coverage.
struct Reading {
    Vector3f normal, across, down;
    float coverage;
};

inline Reading read(const NormalImage& image, const Vector3& point) {
    // Beyond the image its edge goes on, with no coverage, so that the cost does not jump there.
    const double free_x = image.scale * point.x() + image.shift[0],
                 free_y = image.scale * point.y() + image.shift[1];
    const auto within = [](double at, int side) { return at > 0 ? std::min(at, side - 1.001) : 0; };
    const double x = within(free_x, image.width), y = within(free_y, image.height);
    const int column = static_cast<int>(x), row = static_cast<int>(y);
    const float right = static_cast<float>(x - column), lower = static_cast<float>(y - row);
    const float* first = &image.pixels[4 * (std::size_t(row) * image.width + column)];
    const Vector4f a(first), b(first + 4), c(first + 4 * image.width), d(first + 4 * image.width + 4);
    const Vector4f top = a + right * (b - a), bottom = c + right * (d - c),
                   value = top + lower * (bottom - top);
    const Vector4f across = (b - a) + lower * (d - c - b + a), down = bottom - top;
    const float inverse = 1 / std::max(value.head<3>().norm(), 1e-6f);
    const Vector3f normal = inverse * value.head<3>();
    const auto turn = [&](const Vector3f& change, bool is_inside) -> Vector3f {
        return static_cast<float>(is_inside * image.scale) * inverse * (change - normal * normal.dot(change));
    };
    return {normal, turn(across.head<3>(), x == free_x), turn(down.head<3>(), y == free_y),
            x == free_x && y == free_y ? value.w() : 0};
}

class NormalMapTerm : public Term {
  public:
    NormalMapTerm(const MapModel& model, const Motion& how, std::vector<NormalImage> images)
        : Term(how, model.basis.size()),
          model_(model),
          images_(std::move(images)),
          decode_(model.basis),
          normals_(model.basis.mean().size()),
          weights_(model.basis.vertex_count()) {}

    FACEFOLD_FLATTEN bool update(const Parameters& at, const Stage& stage) override {
        image_ = &images_.at(stage.detail);
        const Vector3 to_viewer = -rotation_of(at.pose).row(2);
        if (to_viewer.dot(view_) < same_view_cosine) find_unoccluded(view_ = to_viewer);

        const Affine place(at.pose);
        const std::span<const float> shape = prepare(at);
        const double pixel_area = std::pow(at.pose.scale * images_.back().scale, 2);
        visible_.clear();
        std::ranges::fill(weights_, 0.0f);
        for (const std::size_t vertex : unoccluded_) {
            const float facing = point_at(normals_, vertex).dot(to_viewer.cast<float>());
            const Vector3 posed = place(point_at(shape, vertex).cast<double>());
            if (!(facing > least_facing && read(images_.back(), posed).coverage > covered)) continue;
            visible_.push_back(vertex);
            // A vertex is one observation, unless it shares its pixel with others.
            weights_[vertex] = static_cast<float>(std::min(model_.areas[vertex] * facing * pixel_area, 1.0));
        }
        std::vector<double> chords;
        for_each_error(at,
                       [&](auto, auto&, const Vector3f& error, auto&) { chords.push_back(error.norm()); });
        const RobustLoss loss(chords, stage.kernel_scale);
        count_ = 0;
        for (std::size_t i = 0; i < chords.size(); ++i)
            count_ += 2 * (weights_[visible_[i]] *= static_cast<float>(loss.weight(chords[i])));
        return true;
    }

    double count() const override { return count_; }

    double cost(const Parameters& at) override {
        double sum = 0;
        for_each_error(at, [&](std::size_t vertex, auto&, const Vector3f& error, auto&) {
            sum += weights_[vertex] * error.squaredNorm();
        });
        return sum;
    }

    double gradient(const Parameters& at, std::span<double> gradient) override {
        const Eigen::Matrix3f back = rotation_of(at.pose).transpose().cast<float>();
        std::vector<float> by_normals(normals_.size()), by_places(normals_.size()), field(normals_.size());
        PoseVector by_pose = PoseVector::Zero();
        double sum = 0;
        for_each_error(
            at, [&](std::size_t vertex, const Vector3& place, const Vector3f& error, const Reading& map) {
                const Vector3f pull = 2 * weights_[vertex] * error, turn = back * pull;
                // A vertex that moves across the picture also meets another of the map's normals.
                const Vector3f slide =
                    back * Vector3f(pull.dot(map.across), pull.dot(map.down), 0) * float(-at.pose.scale);
                point_at(by_normals, vertex) = turn;
                point_at(by_places, vertex) = slide;
                by_pose += pose_derivatives(motion, place, slide.cast<double>());
                by_pose.head<3>() += point_at(normals_, vertex).cross(turn).cast<double>();
                sum += weights_[vertex] * error.squaredNorm();
            });
        normals::normals_backward<float>(mesh(at), by_normals, field);
        as_vector(field) += as_vector(by_places);
        model_.basis.correlate(field, gradient.first(weight_count), at.provisional);
        as_vector(gradient).tail<pose_size>() = by_pose;
        return sum;
    }

    void hessian(const Parameters& at, std::span<double> values) override { hessian(at, *image_, values); }

    // The slopes of a raw map's noise would pass for features that pin each vertex down.
    void posterior_hessian(const Parameters& at, std::span<double> values) override {
        hessian(at, images_.at(smooth_level), values);
    }

    void hessian(const Parameters& at, const NormalImage& image, std::span<double> values) {
        const NormalJacobian& jacobian = model_.jacobian;
        std::vector<std::size_t> seen;
        for (std::size_t sample = 0; sample < jacobian.vertices.size(); ++sample)
            if (weights_[jacobian.vertices[sample]] > 0) seen.push_back(sample);
        const Affine place(at.pose);
        const Matrix3 rotation = rotation_of(at.pose);
        const std::span<const float> shape = decode_(at.weights, at.provisional);
        const std::size_t columns = weight_count + pose_size;
        const auto write = [&](std::size_t begin, std::size_t end, float* rows) {
            for (std::size_t number = begin; number < end; ++number) {
                const std::size_t sample = seen[number / 2], source = 2 * sample + number % 2;
                const std::size_t vertex = jacobian.vertices[sample];
                const Vector3 point = point_at(shape, vertex).cast<double>();
                const Reading map = read(image, place(point));
                const Vector3f tangent = (rotation * point_at(jacobian.tangents, source)).cast<float>();
                const Vector3 slide =
                    -place.linear.transpose() * Vector3(tangent.dot(map.across), tangent.dot(map.down), 0);
                auto row = as_vector(std::span(rows + (number - begin) * columns, columns));
                row = as_vector(jacobian.rows.subspan(source * columns, columns));
                add_derivatives(model_.sampled, sample, motion, point, slide, row.data());
                row *= std::sqrt(weights_[vertex]);
            }
        };
        gauss_newton<float>(2 * seen.size(), columns, write, values);
        pin_depth(as_square(values, static_cast<Index>(columns)), at.pose);
    }

    double design_effect(const Parameters& at) override {
        DesignEffect effect(model_.patches);
        for_each_error(at, [&](std::size_t vertex, auto&, const Vector3f& error, auto&) {
            effect.add(vertex, (std::sqrt(weights_[vertex]) * error).cast<double>());
        });
        return effect.value();
    }

    std::vector<double> errors(const Parameters& at) override {
        std::vector<double> angles(weights_.size(), std::nan(""));
        for_each_error(at, [&](std::size_t vertex, auto&, const Vector3f& error, auto&) {
            angles[vertex] = 2 * std::asin(std::min(error.norm() / 2, 1.0f));
        });
        return angles;
    }

  private:
    normals::Mesh<float> mesh(const Parameters& at) {
        return {model_.topology, decode_(at.weights, at.provisional), normals::Weighting::uniform};
    }

    // The shape, with its normals in `normals_`.
    std::span<const float> prepare(const Parameters& at) {
        if (at != normals_at_) normals::vertex_normals<float>(mesh(at), normals_);
        normals_at_ = at;
        return decode_(at.weights, at.provisional);
    }

    // Calls visit(vertex, its place in the model's frame, its error in the camera's, the map there).
    template <typename Visit>
    FACEFOLD_FLATTEN void for_each_error(const Parameters& at, Visit&& visit) {
        const std::span<const float> shape = prepare(at);
        const Affine place(at.pose);
        const Eigen::Matrix3f rotation = rotation_of(at.pose).cast<float>();
        for (const std::size_t vertex : visible_) {
            const Vector3 point = point_at(shape, vertex).cast<double>();
            const Reading map = read(*image_, place(point));
            visit(vertex, point, Vector3f(rotation * point_at(normals_, vertex) - map.normal), map);
        }
    }

    // On the mean shape, whose tree is ready. The few vertices that it misjudges are outliers.
    void find_unoccluded(const Vector3& to_viewer) {
        std::vector<float> mean_normals(normals_.size());
        normals::vertex_normals<float>({model_.topology, model_.basis.mean(), normals::Weighting::uniform},
                                       mean_normals);
        std::vector<std::size_t> facing;
        std::vector<double> origins, directions;
        for (std::size_t vertex = 0; vertex < weights_.size(); ++vertex) {
            const Vector3 normal = point_at(mean_normals, vertex).cast<double>();
            if (!(model_.areas[vertex] > 0 && normal.dot(to_viewer) > 0)) continue;
            // Clear of the vertex's own triangles.
            const Vector3 origin = point_at(model_.basis.mean(), vertex).cast<double>() +
                                   0.05 * std::sqrt(model_.areas[vertex]) * normal;
            facing.push_back(vertex);
            origins.insert(origins.end(), origin.begin(), origin.end());
            directions.insert(directions.end(), to_viewer.begin(), to_viewer.end());
        }
        const auto blocked = std::make_unique<bool[]>(facing.size());
        model_.mean_surface.blocked(origins, directions, {blocked.get(), facing.size()});
        unoccluded_.clear();
        for (std::size_t i = 0; i < facing.size(); ++i)
            if (!blocked[i]) unoccluded_.push_back(facing[i]);
    }

    MapModel model_;
    std::vector<NormalImage> images_;
    const NormalImage* image_ = nullptr;
    Decoder<float> decode_;
    std::vector<float> normals_;
    Parameters normals_at_;
    Vector3 view_ = Vector3::Zero();
    std::vector<std::size_t> unoccluded_, visible_;
    std::vector<float> weights_;  // one a vertex
    double count_ = 0;
};

}  // namespace

std::shared_ptr<Term> normal_map_term(const MapModel& model, const Motion& motion,
                                      std::vector<NormalImage> images) {
    return std::make_shared<NormalMapTerm>(model, motion, std::move(images));
}

}  // namespace facefold::fitting

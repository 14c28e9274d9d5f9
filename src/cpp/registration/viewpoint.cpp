#include "registration/viewpoint.hpp"

#include <numbers>
#include <numeric>

#include "fitting/algebra.hpp"

namespace facefold::fitting {
namespace {

// The cosine of the angle from a shape's front past which it is seen from behind.
constexpr double behind = -0.2;

// Directions towards the viewer on a Fibonacci spiral, about six degrees apart.
std::vector<Vector3> make_views() {
    constexpr int count = 1200;
    std::vector<Vector3> views;
    for (double step = 0.5; step < count; ++step) {
        const double height = 1 - 2 * step / count, level = std::sqrt(1 - height * height);
        const double bearing = 2 * std::numbers::pi * step * (2 - std::numbers::phi);
        views.emplace_back(level * std::sin(bearing), height, level * std::cos(bearing));
    }
    return views;
}

}  // namespace

Pose orthographic_pose(std::span<const double> points, std::span<const double> pixels,
                       std::span<const double> weights, const Triple& front) {
    const auto pixel = [&](std::size_t i) { return Vector3(pixels[2 * i], pixels[2 * i + 1], 0); };
    // Eigen's sum would depend on the array's alignment.
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    Vector3 centre = Vector3::Zero(), middle = Vector3::Zero();
    for (std::size_t i = 0; i < weights.size(); ++i)
        centre += weights[i] / total * point_at(points, i), middle += weights[i] / total * pixel(i);
    Matrix3 spread = Matrix3::Zero(), agreement = Matrix3::Zero();
    for (std::size_t i = 0; i < weights.size(); ++i) {
        const Vector3 arm = point_at(points, i) - centre;
        spread += weights[i] * arm * arm.transpose();
        agreement += weights[i] * arm * (pixel(i) - middle).transpose();
    }

    // From a view v, the picture's best rightward axis is along the part of x + v cross y that is across v.
    static const std::vector<Vector3> views = make_views();
    const auto right_of = [&, x = Vector3(agreement.col(0)),
                           y = Vector3(agreement.col(1))](const Vector3& view) {
        return Vector3(x - view * view.dot(x) + view.cross(y));
    };
    const auto seen_spread = [&](const Vector3& view) {
        return (1 + 1e-12) * spread.trace() - view.dot(spread * view);
    };
    const Vector3* best = &views.front();
    for (double most = -1; const Vector3& view : views) {
        if (view.dot(Vector3(front.data())) < behind) continue;
        const double explained = right_of(view).squaredNorm() / seen_spread(view);
        if (explained > most) most = explained, best = &view;
    }
    const Vector3 right = right_of(*best).normalized();
    Matrix3 rotation;
    rotation.row(0) = right, rotation.row(1) = right.cross(*best), rotation.row(2) = -*best;
    const double scale = right_of(*best).norm() / seen_spread(*best);
    return pose_of(scale, rotation, middle - scale * (rotation * centre));
}

}  // namespace facefold::fitting

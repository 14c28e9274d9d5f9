#include "surface/plane_field.hpp"

#include <Eigen/Cholesky>

#include "support/parallel.hpp"
#include "surface/packet.hpp"

namespace facefold::surface {
namespace {

using Pose = Eigen::Matrix<float, 3, 4, Eigen::RowMajor>;
using Patch = std::array<Packet, patch_size / width>;
static_assert(patch_size % width == 0);

// Each step's reach, in tolerances.
constexpr std::array reaches{3.0f, 2.0f};

// Calls use(arm, normal, distance) on each vector of points; the arm is from the patch's middle.
template <typename Use>
void measure(const PlaneField& field, const Patch& patch, const Pose& pose, Use&& use) {
    for (const Packet& packet : patch)
        for (std::size_t slot = 0; slot < width; slot += Lanes::size) {
            const PointLanes point = packet.load(slot);
            const auto turned = [&](int axis) {
                return dot(point, PointLanes::all(pose.row(axis).head<3>()));
            };
            const PointLanes arm{turned(0), turned(1), turned(2)},
                placed = arm + PointLanes::all(pose.col(3));
            const auto cell = [&](const Lanes& x, int axis) {
                const Lanes last = static_cast<float>(field.shape[axis] - 1);
                return xsimd::nearbyint_as_int(where(x > 0, xsimd::select(x < last, x, last)));
            };
            std::array<std::int32_t, Lanes::size> cells;
            ((cell(placed.x, 0) * field.shape[1] + cell(placed.y, 1)) * field.shape[2] + cell(placed.z, 2))
                .store_unaligned(cells.data());
            const auto [a, b, c, offset] = gather_records<float, 4>(
                [&](std::size_t lane) { return &field.planes[4 * static_cast<std::size_t>(cells[lane])]; });
            const PointLanes normal{a, b, c};
            use(arm, normal, dot(normal, placed) + offset);
        }
}

Lanes closeness(const Lanes& distance, float reach) {
    return xsimd::max(1 - distance * distance * (1 / (reach * reach)), Lanes(0));
}

float score(const PlaneField& field, const Patch& patch, const Pose& pose, float reach) {
    Lanes total = 0;
    measure(field, patch, pose,
            [&](const auto&, const auto&, const Lanes& distance) { total += closeness(distance, reach); });
    return xsimd::reduce_add(total) / patch_size;
}

void step(const PlaneField& field, const Patch& patch, Pose& pose, float reach) {
    // The normal equations' lower triangle, with the right-hand side as a seventh row.
    std::array<std::array<Lanes, 6>, 7> sums;
    for (auto& row : sums) row.fill(0);
    measure(field, patch, pose, [&](const PointLanes& arm, const PointLanes& normal, const Lanes& distance) {
        const PointLanes torque = cross(arm, normal);
        const std::array<Lanes, 7> terms{torque.x, torque.y, torque.z, normal.x,
                                         normal.y, normal.z, -distance};
        const Lanes weight = closeness(distance, reach);
        for (int column = 0; column < 6; ++column)
            for (int row = column; row < 7; ++row) sums[row][column] += weight * terms[column] * terms[row];
    });
    Eigen::Matrix<float, 7, 6> system = Eigen::Matrix<float, 7, 6>::Zero();
    for (int column = 0; column < 6; ++column)
        for (int row = column; row < 7; ++row) system(row, column) = xsimd::reduce_add(sums[row][column]);
    // Damped, or a smooth patch would slide far.
    system.diagonal().array() = system.diagonal().array() * 1.02f + 0.5f;
    const Eigen::Matrix<float, 6, 1> move = system.topRows<6>().llt().solve(system.row(6).transpose());
    const Eigen::Quaternionf turn(2, move[0], move[1], move[2]);
    pose.leftCols<3>() = turn.normalized().toRotationMatrix() * pose.leftCols<3>();
    pose.col(3) += move.tail<3>();
}

}  // namespace

void try_poses(const PlaneField& field, std::span<const float> patches, std::span<const float> starts,
               float tolerance, std::span<float> poses, std::span<float> scores) {
    const std::size_t n_starts = starts.size() / Pose::SizeAtCompileTime;
    run_tasks(patches.size() / (3 * patch_size), [&](std::size_t index) {
        Patch patch;
        for (std::size_t point = 0; point < patch_size; ++point)
            patch[point / width].set(point % width, Point(&patches[3 * (index * patch_size + point)]));
        for (std::size_t start = 0; start < n_starts; ++start) {
            const std::size_t trial = index * n_starts + start;
            Pose pose(&starts[start * Pose::SizeAtCompileTime]);
            for (const float reach : reaches) step(field, patch, pose, reach * tolerance);
            scores[trial] = score(field, patch, pose, tolerance);
            Pose::Map(&poses[trial * Pose::SizeAtCompileTime]) = pose;
        }
    });
}

}  // namespace facefold::surface

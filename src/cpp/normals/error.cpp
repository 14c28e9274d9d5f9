#include "normals/error.hpp"

#include "normals/passes.hpp"

namespace facefold::normals {
namespace {

// Where a fan's normals should point, and how much that matters.
template <typename T>
struct Aim {
    Vector<T> direction;
    Lanes<T> weight;
};

template <typename T>
XSIMD_INLINE Vector<T> rotated(const Vector<T>& vector, std::span<const double> matrix) {
    const auto row = [&](std::size_t at) {
        return dot({T(matrix[at]), T(matrix[at + 1]), T(matrix[at + 2])}, vector);
    };
    return {row(0), row(3), row(6)};
}

template <typename T>
[[gnu::flatten]] PerFan<Aim<T>, T> read_aims(const Window& window, const Target<T>& target) {
    PerFan<Aim<T>, T> aims;
    for_each_fan<T>(window, [&](const Fan& fan, std::size_t number) {
        auto direction = gather(target.normals.data(), fan.centers);
        Lanes<T> weight = T(1);
        if (!target.weights.empty()) {
            T weights[lane_count<T>];
            for (std::size_t lane = 0; lane < lane_count<T>; ++lane)
                weights[lane] = target.weights[fan.centers.offsets[lane] / 3];
            weight = xsimd::load_unaligned(weights);
            require(weight >= T(0) && weight <= T(max_magnitude));
            const auto counts = weight > T(0);
            direction = {where(counts, direction.x), where(counts, direction.y), where(counts, direction.z)};
        }
        if (!target.rotation.empty()) direction = rotated(direction, target.rotation);
        aims[number] = {direction, weight};
    });
    return aims;
}

// The turn from a normal to its aim.
template <typename T>
struct Turn {
    Vector<T> axis;  // of length `sine`
    Lanes<T> sine, angle;

    XSIMD_INLINE Turn(const Vector<T>& normal, const Vector<T>& aim)
        : axis(cross(normal, aim)), sine(xsimd::sqrt(dot(axis, axis))) {
        const auto cosine = dot(normal, aim);
        require(sine + xsimd::abs(cosine) <= T(3 * max_magnitude));
        angle = angle_from(sine, cosine);
    }
};

// Unless `pulls` is null, it receives the error's gradient by each vertex's sum of triangle normals.
template <typename T>
[[gnu::flatten]] Error window_error(const Window& window, const Passes<T>& passes, const Target<T>& target,
                                    T* pulls) {
    const auto normals = passes.forward(window);
    const auto aims = read_aims(window, target);
    Lanes<T> error = T(0);
    auto torque = Vector<T>::zero();
    for_each_fan<T>(window, [&](const Fan& fan, std::size_t number) {
        const auto& [unit, inverse_length] = normals[number];
        const Turn<T> turn(unit, aims[number].direction);
        const auto weighted = aims[number].weight * turn.angle;
        error = xsimd::fma(weighted, turn.angle, error);
        if (!pulls) return;
        const auto twist = turn.axis * where(turn.sine > T(0), T(2) / turn.sine) * weighted;
        torque = torque + twist;
        scatter(cross(unit, twist) * inverse_length, pulls, fan.centers);
    });
    using xsimd::reduce_add;
    return {reduce_add(error), {reduce_add(torque.x), reduce_add(torque.y), reduce_add(torque.z)}};
}

// The change in one window's error when the mesh moves a little along a mode.
//
// Two things keep this accurate in float. The step is added to edges, which are much smaller than
// coordinates and so round less; and errors are subtracted vertex by vertex, before they are summed.
template <typename T>
class Nudge {
  public:
    Nudge(const Window& window, const T* points, Weighting weighting, const Target<T>& target)
        : window_(window), weighting_(weighting), aims_(read_aims(window, target)) {
        edges_.reserve(window.offsets.size() / lane_count<T>);
        for_each_fan<T>(window, [&](const Fan& fan, std::size_t) {
            const auto edges = spokes(fan, points);
            for (std::uint32_t step = 0; step < fan.steps; ++step) edges_.push_back(edges(fan.ring(step)));
        });
        errors_ = errors(points, 0);
    }

    double change(const T* mode, T step) const {
        const auto moved = errors(mode, step);
        Lanes<T> sum = T(0);
        for_each_fan<T>(window_, [&](const Fan&, std::size_t number) {
            sum = xsimd::fma(moved[number] - errors_[number], aims_[number].weight, sum);
        });
        return xsimd::reduce_add(sum);
    }

  private:
    PerFan<Lanes<T>, T> errors(const T* mode, T step) const {
        const Vector<T>* edge = edges_.data();
        const auto moved_edges = [&edge, mode, step](const Fan& fan) {
            return
                [&edge, step, rates = spokes(fan, mode)](Rows rows) { return *edge++ + rates(rows) * step; };
        };
        PerFan<Normal<T>, T> normals;
        find_normals<T>(window_, weighting_, moved_edges, normals);
        PerFan<Lanes<T>, T> squares;
        for_each_fan<T>(window_, [&](const Fan&, std::size_t number) {
            const auto angle = Turn<T>(normals[number].unit, aims_[number].direction).angle;
            squares[number] = angle * angle;
        });
        return squares;
    }

    const Window& window_;
    Weighting weighting_;
    PerFan<Aim<T>, T> aims_;
    PerFan<Lanes<T>, T> errors_;
    std::vector<Vector<T>> edges_;
};

}  // namespace

template <typename T>
Error normal_error(const Mesh<T>& mesh, const Target<T>& target, std::span<T> gradient) {
    const Passes<T> passes(mesh);
    const auto pulls = gradient.empty() ? nullptr : std::make_unique_for_overwrite<T[]>(gradient.size());
    std::vector<Error> parts(mesh.fans.windows().size());
    for_each_window(mesh.fans, 1, [&](const Window& window, std::size_t number) {
        parts[number] = window_error(window, passes, target, pulls.get());
    });
    if (pulls) passes.backward(pulls.get(), gradient);
    Error total;
    for (const Error& part : parts) {
        total.value += part.value;
        for (std::size_t axis = 0; axis < 3; ++axis) total.torque[axis] += part.torque[axis];
    }
    return total;
}

template <typename T>
void finite_differences(const Mesh<T>& mesh, const Target<T>& target, std::span<const T> modes, double step,
                        std::span<double> slopes) {
    const Points<T> points(mesh.vertices);
    const std::size_t count = slopes.size();
    std::vector<double> changes(mesh.fans.windows().size() * count);
    for_each_window(mesh.fans, 1 + count, [&](const Window& window, std::size_t number) {
        const Nudge<T> nudge(window, points.data(), mesh.weighting, target);
        for (std::size_t mode = 0; mode < count; ++mode)
            changes[number * count + mode] =
                nudge.change(&modes[mode * mesh.vertices.size()], T(step) * points.scale());
    });
    std::ranges::fill(slopes, 0);
    for (std::size_t at = 0; at < changes.size(); ++at) slopes[at % count] += changes[at] / step;
}

template Error normal_error(const Mesh<float>&, const Target<float>&, std::span<float>);
template Error normal_error(const Mesh<double>&, const Target<double>&, std::span<double>);
template void finite_differences(const Mesh<float>&, const Target<float>&, std::span<const float>, double,
                                 std::span<double>);
template void finite_differences(const Mesh<double>&, const Target<double>&, std::span<const double>, double,
                                 std::span<double>);

}  // namespace facefold::normals

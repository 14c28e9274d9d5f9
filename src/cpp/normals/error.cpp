#include "normals/error.hpp"

#include "normals/passes.hpp"
#include "normals/turn.hpp"
#include "support/buffer.hpp"

namespace facefold::normals {
namespace {

// Unless `pulls` is null, it receives the error's gradient by each vertex's sum of triangle normals.
template <typename T>
FACEFOLD_FLATTEN Error window_error(const Window& window, const Passes<T>& passes, const Target<T>& target,
                                    T* pulls) {
    const auto normals = passes.forward(window);
    Batch<T> error = T(0);
    // Each loop is kept short, so that the processor can overlap several of its turns.
    PerFan<Turn<T>, T> turns;
    for_each_fan<T>(window, [&](const Fan& fan, std::size_t number) {
        turns[number] = turn_to(read_aim(target, fan.centers), normals[number].unit);
    });
    PerFan<Batch<T>, T> slopes;
    for_each_fan<T>(window, [&](const Fan&, std::size_t number) {
        const auto angle = turns[number].angle(), weighted = turns[number].weight * angle;
        error = xsimd::fma(weighted, angle, error);
        slopes[number] = 2 * weighted;
    });
    auto torque = Vector<T>::zero();
    if (pulls) {
        fill_window(window, pulls, [&](const Fan&, std::size_t number) {
            const Turn<T>& turn = turns[number];
            const auto twist = turn.axis * where(turn.sine > T(0), T(1) / turn.sine) * slopes[number];
            torque += twist;
            return cross(normals[number].unit, twist) * normals[number].inverse_length;
        });
    }
    using xsimd::reduce_add;
    return {reduce_add(error), {reduce_add(torque.x), reduce_add(torque.y), reduce_add(torque.z)}};
}

}  // namespace

template <typename T>
Error normal_error(const Mesh<T>& mesh, const Target<T>& target, std::span<T> gradient) {
    const Passes<T> passes(mesh);
    const auto pulls = gradient.empty() ? Buffer<T>() : make_buffer<T>(gradient.size());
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

template Error normal_error(const Mesh<float>&, const Target<float>&, std::span<float>);
template Error normal_error(const Mesh<double>&, const Target<double>&, std::span<double>);

}  // namespace facefold::normals

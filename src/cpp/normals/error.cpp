#include "normals/error.hpp"

#include "normals/passes.hpp"
#include "normals/turn.hpp"
#include "support/buffer.hpp"

namespace facefold::normals {
namespace {

// `pulls` may be null.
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
    return {reduce_add(error), reduce_add(torque)};
}

template <typename T>
Error whole_error(const Fans& fans, const Passes<T>& passes, const Target<T>& target, T* pulls) {
    std::vector<Error> parts(fans.windows().size());
    for_each_window(fans, 1, [&](const Window& window, std::size_t number) {
        parts[number] = window_error(window, passes, target, pulls);
    });
    Error total;
    for (const Error& part : parts) {
        total.value += part.value;
        for (std::size_t axis = 0; axis < 3; ++axis) total.torque[axis] += part.torque[axis];
    }
    return total;
}

}  // namespace

template <typename T>
Error normal_error(const Mesh<T>& mesh, const Target<T>& target, std::span<T> gradient) {
    const Passes<T> passes(mesh);
    const auto pulls = gradient.empty() ? Buffer<T>() : make_buffer<T>(gradient.size());
    const Error error = whole_error(mesh.fans, passes, target, pulls.get());
    if (pulls) passes.backward(pulls.get(), gradient);
    return error;
}

template <typename T>
Error error_and_pulls(const Mesh<T>& mesh, const Target<T>& target, std::span<T> pulls) {
    return whole_error(mesh.fans, Passes<T>(mesh), target, pulls.data());
}

template <typename T>
void gradient_from_pulls(const Mesh<T>& mesh, std::span<const T> pulls, std::span<T> gradient) {
    Passes<T>(mesh).backward(pulls.data(), gradient);
}

template Error normal_error(const Mesh<float>&, const Target<float>&, std::span<float>);
template Error normal_error(const Mesh<double>&, const Target<double>&, std::span<double>);
template Error error_and_pulls(const Mesh<float>&, const Target<float>&, std::span<float>);
template Error error_and_pulls(const Mesh<double>&, const Target<double>&, std::span<double>);
template void gradient_from_pulls(const Mesh<float>&, std::span<const float>, std::span<float>);
template void gradient_from_pulls(const Mesh<double>&, std::span<const double>, std::span<double>);

}  // namespace facefold::normals

#include "normals/normals.hpp"

#include "normals/passes.hpp"
#include "support/buffer.hpp"

namespace facefold::normals {
namespace {

// The rate of change of each vertex's sum of triangle normals.
template <Weighting weighting, typename T>
Vector<T> sum_rate(const Fan& fan, const T* points, const T* direction) {
    struct Edge {
        Vector<T> value, rate;
    };
    const auto values = spokes(fan, points), rates = spokes(fan, direction);
    auto sum = Vector<T>::zero();
    for_each_corner(
        fan, [&](Rows rows) { return Edge{values(rows), rates(rows)}; },
        [&](const Edge& a, const Edge& b) {
            sum += corner_rate<weighting, T>({a.value, b.value}, a.rate, b.rate);
        });
    return sum;
}

}  // namespace

template <typename T>
void vertex_normals(const Mesh<T>& mesh, std::span<T> normals) {
    const Passes<T> passes(mesh);
    for_each_window(mesh.fans, 1, [&](const Window& window, std::size_t) {
        const auto sums = passes.sums(window);
        fill_window(window, normals.data(), [&, weighting = mesh.weighting](const Fan&, std::size_t number) {
            return normal_from(sums[number], weighting).unit;
        });
    });
}

template <typename T>
void normal_derivatives(const Mesh<T>& mesh, std::span<const T> directions, std::span<T> rates) {
    const Passes<T> passes(mesh);
    const std::size_t size = mesh.vertices.size();
    for_each_window(mesh.fans, 1 + directions.size() / size, [&](const Window& window, std::size_t) {
        const auto found = passes.forward(window);
        for (std::size_t start = 0; start < directions.size(); start += size) {
            fill_window(window, &rates[start], [&](const Fan& fan, std::size_t number) {
                const auto sum = with_constant(mesh.weighting, [&](auto constant) {
                    return sum_rate<constant()>(fan, passes.points().data(), &directions[start]);
                });
                const auto& [unit, inverse_length] = found[number];
                const auto rate = reject(sum, unit) * inverse_length * passes.points().scale();
                require_finite(rate);
                return rate;
            });
        }
    });
}

template <typename T>
void normals_backward(const Mesh<T>& mesh, std::span<const T> cotangents, std::span<T> gradient) {
    const Passes<T> passes(mesh);
    const auto pulls = make_buffer<T>(gradient.size());
    for_each_window(mesh.fans, 1, [&](const Window& window, std::size_t) {
        const auto found = passes.forward(window);
        fill_window(window, pulls.get(), [&](const Fan& fan, std::size_t number) {
            const auto& [unit, inverse_length] = found[number];
            return reject(gather(cotangents.data(), fan.centers), unit) * inverse_length;
        });
    });
    passes.backward(pulls.get(), gradient);
}

template void vertex_normals(const Mesh<float>&, std::span<float>);
template void vertex_normals(const Mesh<double>&, std::span<double>);
template void normal_derivatives(const Mesh<float>&, std::span<const float>, std::span<float>);
template void normal_derivatives(const Mesh<double>&, std::span<const double>, std::span<double>);
template void normals_backward(const Mesh<float>&, std::span<const float>, std::span<float>);
template void normals_backward(const Mesh<double>&, std::span<const double>, std::span<double>);

}  // namespace facefold::normals

#include "normals/passes.hpp"

namespace facefold::normals {
namespace {

template <Weighting weighting, typename T>
FACEFOLD_FLATTEN PerFan<Vector<T>, T> weighted_sums(const Window& window, const T* points) {
    PerFan<Vector<T>, T> sums;
    for_each_fan<T>(window, [&](const Fan& fan, std::size_t number) {
        auto sum = Vector<T>::zero();
        for_each_corner(fan, spokes(fan, points), [&](const Vector<T>& a, const Vector<T>& b) {
            sum += corner_term<weighting, T>({a, b});
        });
        sums[number] = sum;
    });
    return sums;
}

// A triangle's unit normal, with its slow root and division still to be done.
template <typename T>
struct PendingUnit {
    Vector<T> product = Vector<T>::zero();
    Batch<T> squared_divisor = T(1);

    Vector<T> finish() const { return product * inverse_root(squared_divisor); }
};

// Each fan is finished during the walk round the next, whose ring is at least as long. The processor then
// has other work while it takes the roots.
template <typename T>
FACEFOLD_FLATTEN PerFan<Vector<T>, T> uniform_sums(const Window& window, const T* points) {
    PerFan<Vector<T>, T> sums;
    std::vector<PendingUnit<T>> pending(window.groups.back().steps);
    std::size_t pending_fan = 0;
    for_each_fan<T>(window, [&, first = pending.data()](const Fan& fan, std::size_t number) {
        auto sum = Vector<T>::zero();
        PendingUnit<T>* unit = first;
        for_each_corner(fan, spokes(fan, points), [&](const Vector<T>& a, const Vector<T>& b) {
            sum += unit->finish();
            const Corner<T> corner{a, b};
            *unit++ = {corner.product, corner.squared_divisor()};
        });
        sums[std::exchange(pending_fan, number)] = sum;
    });
    auto sum = Vector<T>::zero();
    for (const PendingUnit<T>& unit : pending) sum += unit.finish();
    sums[pending_fan] = sum;
    return sums;
}

template <Weighting weighting, typename T>
FACEFOLD_FLATTEN void pull_back(const Window& window, const Points<T>& points, const T* pulls, T* gradient) {
    struct Neighbor {
        Vector<T> edge, pull;
    };
    fill_window(window, gradient, [&](const Fan& fan, std::size_t) {
        const auto edges = spokes(fan, points.data());
        const auto own = gather(pulls, fan.centers);
        auto sum = Vector<T>::zero();
        for_each_corner(
            fan, [&](Rows rows) { return Neighbor{edges(rows), gather(pulls, rows)}; },
            [&](const Neighbor& a, const Neighbor& b) {
                sum += corner_gradient<weighting, T>({a.edge, b.edge}, {own, a.pull, b.pull});
            });
        sum = sum * points.scale();
        require_finite(sum);
        return sum;
    });
}

}  // namespace

template <typename T>
PerFan<Vector<T>, T> Passes<T>::sums(const Window& window) const {
    using enum Weighting;
    if (mesh_.weighting == uniform) return uniform_sums(window, points_.data());
    if (mesh_.weighting == area) return weighted_sums<area>(window, points_.data());
    return weighted_sums<angle>(window, points_.data());
}

template <typename T>
PerFan<Normal<T>, T> Passes<T>::forward(const Window& window) const {
    const auto found = sums(window);
    PerFan<Normal<T>, T> normals;
    for_each_fan<T>(window, [&](const Fan&, std::size_t number) {
        normals[number] = normal_from(found[number], mesh_.weighting);
    });
    return normals;
}

template <typename T>
void Passes<T>::backward(const T* pulls, std::span<T> gradient) const {
    for_each_window(mesh_.fans, 2, [&](const Window& window, std::size_t) {
        with_constant(mesh_.weighting,
                      [&](auto constant) { pull_back<constant()>(window, points_, pulls, gradient.data()); });
    });
}

template class Passes<float>;
template class Passes<double>;

}  // namespace facefold::normals

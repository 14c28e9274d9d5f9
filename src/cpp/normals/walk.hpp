// Loops over a mesh's windows, their fans, and the corners of each fan.
#pragma once

#include "normals/corner.hpp"
#include "normals/fans.hpp"
#include "normals/rows.hpp"
#include "support/parallel.hpp"

namespace facefold::normals {

// One vertex and its ring in each lane.
struct Fan {
    Rows centers;
    std::uint32_t steps;

    Rows ring(std::uint32_t step) const {
        return {centers.offsets + (step + std::size_t{1}) * lane_count<float>, centers.may_be_last};
    }
};

// A value for each fan of a window.
template <typename Value, typename T>
using PerFan = std::array<Value, Window::capacity / lane_count<T>>;

// Calls visit(fan, its number in the window).
template <typename T, typename Visit>
void for_each_fan(const Window& window, Visit&& visit) {
    std::size_t number = 0;
    for (const Group& group : window.groups)
        for (std::size_t lane = 0; lane < lane_count<float>; lane += lane_count<T>)
            visit(Fan{{&window.offsets[group.start + lane], group.has_last_vertex}, group.steps}, number++);
}

// Calls visit(load(rows), load(next rows)) all round the ring, loading each step once.
template <typename Load, typename Visit>
void for_each_corner(const Fan& fan, Load&& load, Visit&& visit) {
    const auto first = load(fan.ring(0));
    auto previous = first;
    for (std::uint32_t step = 1; step < fan.steps; ++step) {
        const auto next = load(fan.ring(step));
        visit(previous, next);
        previous = next;
    }
    visit(previous, first);
}

// A loader of values at the ring less those at the centres: edges, if the values are positions.
template <typename T>
auto spokes(const Fan& fan, const T* values) {
    return
        [values, center = gather(values, fan.centers)](Rows rows) { return gather(values, rows) - center; };
}

// Writes value(fan, its number) at each of a window's vertices.
template <typename T, typename Value>
FACEFOLD_FLATTEN void fill_window(const Window& window, T* values, Value&& value) {
    Quads<T, Window::capacity> quads;
    for_each_fan<T>(window, [&](const Fan& fan, std::size_t number) {
        quads.set(number * lane_count<T>, value(fan, number));
    });
    quads.copy_to(values + 3 * window.first_vertex, window.places.size(),
                  [places = window.places.data()](std::size_t vertex) { return places[vertex]; });
}

// Below this many vertices, a pass is over before a second thread could help.
inline constexpr std::size_t vertices_worth_sharing = 8192;
inline constexpr std::size_t window_passes_per_task = 4;

// Calls visit(window, its number) on as many threads as `passes` over the mesh can use.
template <typename Visit>
void for_each_window(const Fans& fans, std::size_t passes, Visit&& visit) {
    const auto& windows = fans.windows();
    const bool shared = fans.vertex_count() * passes >= vertices_worth_sharing;
    const std::size_t chunk = shared ? chunk_count(window_passes_per_task, passes) : windows.size();
    parallel_for(windows.size(), chunk, [&](std::size_t begin, std::size_t end) {
        for (std::size_t number = begin; number < end; ++number) visit(windows[number], number);
    });
}

}  // namespace facefold::normals

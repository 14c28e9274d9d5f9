#include "fitting/basis.hpp"

#include <array>
#include <numeric>
#include <vector>

#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::fitting {
namespace {

// Modes are read this many at a time: enough streams to fill the memory bus, few enough to prefetch.
constexpr std::size_t streams = 4;
// A task's part of the shape stays in cache while the modes stream past.
constexpr std::size_t values_per_task = 16384;

template <typename T>
using Group = std::array<const T*, streams>;

// The last mode fills any places left over.
template <typename T>
Group<T> group_at(Modes<T> modes, std::size_t first) {
    Group<T> group;
    for (std::size_t i = 0; i < streams; ++i) group[i] = modes[std::min(first + i, modes.size() - 1)];
    return group;
}

template <typename T>
void add_group(Group<T> group, const T* weights, T* shape, std::size_t begin, std::size_t end) {
    std::array<Batch<T>, streams> factors;
    for (std::size_t i = 0; i < streams; ++i) factors[i] = Batch<T>(weights[i]);
    std::size_t at = begin;
    for (; at + lane_count<T> <= end; at += lane_count<T>) {
        Batch<T> sum(0);
        for (std::size_t i = 0; i < streams; ++i)
            sum = xsimd::fma(factors[i], Batch<T>::load_unaligned(group[i] + at), sum);
        (sum + Batch<T>::load_unaligned(shape + at)).store_unaligned(shape + at);
    }
    for (; at < end; ++at)
        for (std::size_t i = 0; i < streams; ++i) shape[at] += weights[i] * group[i][at];
}

template <typename T>
void dot_group(Group<T> group, const T* field, std::size_t begin, std::size_t end, double* products) {
    std::array<Batch<T>, streams> sums;
    sums.fill(Batch<T>(0));
    std::size_t at = begin;
    for (; at + lane_count<T> <= end; at += lane_count<T>) {
        const Batch<T> values = Batch<T>::load_unaligned(field + at);
        for (std::size_t i = 0; i < streams; ++i)
            sums[i] = xsimd::fma(values, Batch<T>::load_unaligned(group[i] + at), sums[i]);
    }
    for (std::size_t i = 0; i < streams; ++i) {
        std::array<T, lane_count<T>> lanes;
        sums[i].store_unaligned(lanes.data());
        products[i] = std::accumulate(lanes.begin(), lanes.end(), 0.0);
        for (std::size_t rest = at; rest < end; ++rest) products[i] += group[i][rest] * field[rest];
    }
}

}  // namespace

template <typename T>
void combine(std::span<const T> mean, Modes<T> modes, std::span<const T> weights, std::span<T> shape) {
    std::vector<const T*> used;
    std::vector<T> factors;
    for (std::size_t i = 0; i < modes.size(); ++i) {
        if (weights[i] == 0) continue;
        used.push_back(modes[i]);
        factors.push_back(weights[i]);
    }
    factors.resize(used.size() + streams, 0);
    parallel_for(shape.size(), values_per_task, [&](std::size_t begin, std::size_t end) {
        // The mean comes last, so that the small offsets are not each rounded to its precision.
        std::fill(shape.data() + begin, shape.data() + end, T(0));
        for (std::size_t first = 0; first < used.size(); first += streams)
            add_group(group_at<T>(used, first), &factors[first], shape.data(), begin, end);
        for (std::size_t at = begin; at < end; ++at) shape[at] += mean[at];
    });
}

template <typename T>
void correlate(Modes<T> modes, std::span<const T> field, std::span<double> products) {
    const std::size_t width = modes.size() + streams, chunks = chunk_count(field.size(), values_per_task);
    std::vector<double> parts(chunks * width);
    parallel_for(field.size(), values_per_task, [&](std::size_t begin, std::size_t end) {
        for (std::size_t first = 0; first < modes.size(); first += streams)
            dot_group(group_at(modes, first), field.data(), begin, end,
                      &parts[begin / values_per_task * width + first]);
    });
    std::fill(products.begin(), products.end(), 0.0);
    for (std::size_t part = 0; part < chunks; ++part)
        for (std::size_t i = 0; i < products.size(); ++i) products[i] += parts[part * width + i];
}

template <typename T>
void gather(Modes<T> modes, std::size_t dimensions, std::span<const std::int32_t> vertices,
            std::span<T> rows) {
    constexpr std::size_t vertices_per_task = 512, modes_at_once = 8;
    const std::size_t count = modes.size();
    parallel_for(vertices.size(), vertices_per_task, [&](std::size_t begin, std::size_t end) {
        // A few modes at a time, so that nearby vertices find their cache lines still there.
        for (std::size_t first = 0; first < count; first += modes_at_once) {
            const std::size_t last = std::min(first + modes_at_once, count);
            for (std::size_t k = begin; k < end; ++k)
                for (std::size_t axis = 0; axis < dimensions; ++axis) {
                    const std::size_t from = static_cast<std::size_t>(vertices[k]) * dimensions + axis;
                    T* row = &rows[(k * dimensions + axis) * count];
                    for (std::size_t i = first; i < last; ++i) row[i] = modes[i][from];
                }
        }
    });
}

#define FACEFOLD_INSTANTIATE(T)                                                            \
    template void combine(std::span<const T>, Modes<T>, std::span<const T>, std::span<T>); \
    template void correlate(Modes<T>, std::span<const T>, std::span<double>);              \
    template void gather(Modes<T>, std::size_t, std::span<const std::int32_t>, std::span<T>);
FACEFOLD_INSTANTIATE(float)
FACEFOLD_INSTANTIATE(double)

}  // namespace facefold::fitting

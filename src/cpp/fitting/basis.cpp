#include "fitting/basis.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "fitting/algebra.hpp"
#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::fitting {
namespace {

// Modes are read this many at a time: enough streams to fill the memory bus, few enough to prefetch.
constexpr std::size_t streams = 8;

template <typename T>
using Group = std::array<const T*, streams>;

// The modes numbered chosen[first] and on. The last of them fills any places left over.
template <typename T>
Group<T> group_at(const std::vector<const T*>& modes, std::span<const std::size_t> chosen,
                  std::size_t first) {
    Group<T> group;
    for (std::size_t i = 0; i < streams; ++i)
        group[i] = modes[chosen[std::min(first + i, chosen.size() - 1)]];
    return group;
}

template <typename T>
bool is_zero(const T* values, std::size_t begin, std::size_t end) {
    return std::all_of(values + begin, values + end, [](T value) { return value == 0; });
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
void add_modes(const std::vector<const T*>& modes, std::span<const std::size_t> chosen,
               std::span<const double> weights, T* shape, std::size_t begin, std::size_t end) {
    std::vector<T> factors(chosen.size() + streams);
    std::ranges::transform(weights, factors.begin(), [](double weight) { return static_cast<T>(weight); });
    std::fill(shape + begin, shape + end, T(0));
    for (std::size_t first = 0; first < chosen.size(); first += streams)
        add_group(group_at(modes, chosen, first), &factors[first], shape, begin, end);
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
void weighted_sum(std::span<const T> weights, std::span<const T> rows, std::span<T> sum) {
    std::vector<const T*> starts;
    std::vector<std::size_t> used;
    std::vector<double> factors;
    for (std::size_t row = 0; row < weights.size(); ++row) {
        starts.push_back(rows.data() + row * sum.size());
        if (weights[row] != 0) used.push_back(row), factors.push_back(weights[row]);
    }
    constexpr std::size_t part_size = Basis<T>::part_size, values_per_task = 1 << 18;
    const std::size_t parts = chunk_count(values_per_task, part_size * (used.size() + 1));
    parallel_for(sum.size(), parts * part_size, [&](std::size_t begin, std::size_t end) {
        add_modes(starts, used, factors, sum.data(), begin, end);
    });
}

template <typename T>
Basis<T>::Basis(std::span<const T> mean, std::vector<const T*> modes)
    : mean_(mean), modes_(std::move(modes)), movers_(chunk_count(mean.size(), part_size)) {
    parallel_for(mean.size(), part_size, [&](std::size_t begin, std::size_t end) {
        for (std::size_t mode = 0; mode < size(); ++mode)
            if (!is_zero(modes_[mode], begin, end)) movers_[begin / part_size].push_back(mode);
    });
}

// Passes go forwards and backwards in turn, so that each starts with what the last one left in cache.
template <typename T>
void Basis<T>::for_each_part(auto&& visit) const {
    run_tasks(movers_.size(), [&, is_backwards = ++*passes_ % 2](std::size_t task) {
        const std::size_t part = is_backwards ? movers_.size() - 1 - task : task;
        visit(part, part * part_size, std::min((part + 1) * part_size, mean_.size()));
    });
}

template <typename T>
const PackedModes* Basis<T>::packed([[maybe_unused]] bool rough) const {
    if constexpr (std::is_same_v<T, float>) {
        if (!rough) return nullptr;
        std::call_once(*packing_, [&] {
            packed_.resize(movers_.size());
            parallel_for(mean_.size(), part_size, [&](std::size_t begin, std::size_t end) {
                std::vector<const float*> runs;
                for (const std::size_t mode : movers_[begin / part_size])
                    runs.push_back(modes_[mode] + begin);
                packed_[begin / part_size] = {runs, end - begin};
            });
        });
    }
    return packed_.data();
}

template <typename T>
void Basis<T>::combine(std::span<const T> origin, std::span<const double> weights, std::span<T> shape,
                       bool rough) const {
    for_each_part([&, copy = packed(rough)](std::size_t part, std::size_t, std::size_t) {
        combine_part(part, origin, weights, shape, copy);
    });
}

template <typename T>
void Basis<T>::correlate(std::span<const T> field, std::span<double> products, bool rough) const {
    correlate(field, products, packed(rough), [](auto...) {});
}

template <typename T>
void Basis<T>::round_trip(std::span<const double> weights, std::span<T> shape,
                          const std::function<void(std::size_t, std::size_t)>& respond,
                          std::span<const T> field, std::span<double> products, bool rough) const {
    const PackedModes* copy = packed(rough);
    correlate(field, products, copy, [&](std::size_t part, std::size_t begin, std::size_t end) {
        combine_part(part, mean_, weights, shape, copy);
        respond(begin, end);
    });
}

template <typename T>
void Basis<T>::combine_part(std::size_t part, std::span<const T> origin, std::span<const double> weights,
                            std::span<T> shape, const PackedModes* copy) const {
    const std::size_t begin = part * part_size, end = std::min(begin + part_size, mean_.size());
    std::vector<std::size_t> used;
    std::vector<double> factors;
    used.reserve(size()), factors.reserve(size());
    for (const std::size_t mode : movers_[part]) {
        if (mode >= weights.size() || (weights[mode] == 0 && !copy)) continue;
        used.push_back(mode);
        factors.push_back(weights[mode]);
    }
    if (!copy)
        add_modes(modes_, used, factors, shape.data(), begin, end);
    else if constexpr (std::is_same_v<T, float>)
        copy[part].combine(factors, &shape[begin]);
    // The origin comes last, so that the small offsets are not each rounded to its precision.
    if (!origin.empty())
        as_vector(shape.subspan(begin, end - begin)) += as_vector(origin.subspan(begin, end - begin));
}

template <typename T>
void Basis<T>::correlate(std::span<const T> field, std::span<double> products, const PackedModes* copy,
                         auto&& prepare) const {
    std::vector<double> parts(movers_.size() * products.size());
    for_each_part([&](std::size_t part, std::size_t begin, std::size_t end) {
        prepare(part, begin, end);
        if (products.empty() || is_zero(field.data(), begin, end)) return;
        const std::span used(movers_[part].begin(), std::ranges::lower_bound(movers_[part], products.size()));
        std::vector<double> sums(used.size() + streams);
        if (!copy)
            for (std::size_t first = 0; first < used.size(); first += streams)
                dot_group(group_at(modes_, used, first), field.data(), begin, end, &sums[first]);
        else if constexpr (std::is_same_v<T, float>)
            copy[part].correlate(&field[begin], std::span(sums).first(used.size()));
        for (std::size_t i = 0; i < used.size(); ++i) parts[part * products.size() + used[i]] = sums[i];
    });
    std::ranges::fill(products, 0.0);
    for (std::size_t first = 0; first < parts.size(); first += products.size())
        for (std::size_t i = 0; i < products.size(); ++i) products[i] += parts[first + i];
}

template <typename T>
void Basis<T>::gather(std::span<const std::int32_t> vertices, T* rows, std::size_t stride) const {
    constexpr std::size_t vertices_per_task = 512, modes_at_once = 8;
    parallel_for(vertices.size(), vertices_per_task, [&](std::size_t begin, std::size_t end) {
        // A few modes at a time, so that nearby vertices find their cache lines still there.
        for (std::size_t first = 0; first < size(); first += modes_at_once) {
            const std::size_t last = std::min(first + modes_at_once, size());
            for (std::size_t k = begin; k < end; ++k)
                for (std::size_t axis = 0; axis < 3; ++axis) {
                    const std::size_t from = 3 * static_cast<std::size_t>(vertices[k]) + axis;
                    T* row = rows + (3 * k + axis) * stride;
                    for (std::size_t i = first; i < last; ++i) row[i] = modes_[i][from];
                }
        }
    });
}

template <typename T>
std::span<const T> Decoder<T>::operator()(std::span<const double> weights, bool rough) {
    const auto serves = [&](const Decoded& kept) {
        return kept.shape && (rough || !kept.is_rough) && std::ranges::equal(weights, kept.weights);
    };
    const std::size_t size = basis_.mean().size();
    if (serves(latest_)) return {latest_.shape.get(), size};
    if (!serves(earlier_)) {
        if (!(rough && earlier_.shape && interpolate(weights))) {
            if (!earlier_.shape) earlier_.shape = make_buffer<T>(size);
            basis_.combine(basis_.mean(), weights, {earlier_.shape.get(), size}, rough);
        }
        earlier_.weights.assign(weights.begin(), weights.end());
        earlier_.is_rough = rough;
    }
    std::swap(latest_, earlier_);
    return {latest_.shape.get(), size};
}

template <typename T>
bool Decoder<T>::interpolate(std::span<const double> weights) {
    Eigen::MatrixX2d known(weights.size(), 2);
    known << as_vector(latest_.weights), as_vector(earlier_.weights) - as_vector(latest_.weights);
    const Vector offset = as_vector(weights) - known.col(0);
    const Eigen::Vector2d shares =
        (known.transpose() * known).eval().ldlt().solve(known.transpose() * offset);
    if (!(shares.norm() < 2 && (known * shares - offset).norm() < 1e-9 * offset.norm())) return false;
    const std::size_t size = basis_.mean().size();
    auto shape = as_vector(std::span(earlier_.shape.get(), size));
    const auto latest = as_vector(std::span(latest_.shape.get(), size));
    shape = latest + (T(shares[0]) * (latest - as_vector(basis_.mean())) + T(shares[1]) * (shape - latest));
    return true;
}

template void weighted_sum(std::span<const float>, std::span<const float>, std::span<float>);
template void weighted_sum(std::span<const double>, std::span<const double>, std::span<double>);
template class Basis<float>;
template class Basis<double>;
template class Decoder<float>;
template class Decoder<double>;

}  // namespace facefold::fitting

// A model's shape as a linear function of its weights. Both kinds only view the caller's arrays.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "fitting/packed_modes.hpp"
#include "support/buffer.hpp"

namespace facefold::fitting {

// sum = the sum of weights[i] * row i. The rows lie one after another, and each is as long as the sum.
template <typename T>
void weighted_sum(std::span<const T> weights, std::span<const T> rows, std::span<T> sum);

// The whole shape, a mode at a time. Each pass is bound by memory, and reads every mode at most once.
// A rough pass reads the packed copy, which the first one makes. In double precision none is rough.
template <typename T>
class Basis {
  public:
    // In values. A part of the shape stays in cache while the modes stream past.
    static constexpr std::size_t part_size = 3072;

    // Each mode is a contiguous shape of (vertices, 3); they need not lie together.
    Basis(std::span<const T> mean, std::vector<const T*> modes);

    std::span<const T> mean() const { return mean_; }
    std::span<const T* const> modes() const { return modes_; }
    std::size_t size() const { return modes_.size(); }
    std::size_t vertex_count() const { return mean_.size() / 3; }

    // shape = origin + sum of weights[i] * modes[i], where an empty origin is zero.
    void combine(std::span<const T> origin, std::span<const double> weights, std::span<T> shape,
                 bool rough = false) const;
    // products[i] = dot(modes[i], field), for as many modes as there are products.
    void correlate(std::span<const T> field, std::span<double> products, bool rough = false) const;
    // `combine` from the mean and then `correlate`, a part at a time, so that the modes come from memory
    // once. In between, respond(begin, end) finds that part of the field from that of the shape, on any
    // thread.
    void round_trip(std::span<const double> weights, std::span<T> shape,
                    const std::function<void(std::size_t, std::size_t)>& respond, std::span<const T> field,
                    std::span<double> products, bool rough) const;
    // rows[(3 k + axis) stride + i] = modes[i][vertices[k]][axis]. The vertices must be in range.
    void gather(std::span<const std::int32_t> vertices, T* rows, std::size_t stride) const;

  private:
    // Calls visit(part, begin, end), on any thread.
    void for_each_part(auto&& visit) const;
    // Null if the pass is to be exact.
    const PackedModes* packed(bool rough) const;
    void combine_part(std::size_t part, std::span<const T> origin, std::span<const double> weights,
                      std::span<T> shape, const PackedModes* copy) const;
    // Calls prepare(part, begin, end) before it reads each part of the field.
    void correlate(std::span<const T> field, std::span<double> products, const PackedModes* copy,
                   auto&& prepare) const;

    std::span<const T> mean_;
    std::vector<const T*> modes_;
    // For each part of the shape, the modes that move it. A blendshape leaves most parts still.
    std::vector<std::vector<std::size_t>> movers_;
    mutable std::vector<PackedModes> packed_;  // for each part
    std::unique_ptr<std::once_flag> packing_ = std::make_unique<std::once_flag>();
    std::unique_ptr<std::atomic<unsigned>> passes_ = std::make_unique<std::atomic<unsigned>>();
};

// The shapes for the two latest weights. A step asks for the same one several times, and a step that is
// shortened asks for one in the plane of both and the mean.
template <typename T>
class Decoder {
  public:
    explicit Decoder(const Basis<T>& basis) : basis_(basis) {}
    std::span<const T> operator()(std::span<const double> weights, bool rough = false);

  private:
    struct Decoded {
        std::vector<double> weights;
        Buffer<T> shape;
        bool is_rough = false;
    };

    // Makes the earlier shape into that of these weights, if they are in that plane and near.
    bool interpolate(std::span<const double> weights);

    const Basis<T>& basis_;
    Decoded latest_, earlier_;
};

// A few points of the shape, a point at a time.
struct PointBasis {
    std::span<const double> mean;  // (points, 3)
    std::span<const float> modes;  // (points, 3, size)
    std::size_t size;

    std::size_t point_count() const { return mean.size() / 3; }
};

}  // namespace facefold::fitting

// Between rows of (x, y, z) in memory and one row in each lane.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "normals/arithmetic.hpp"

namespace facefold::normals {

// One aligned row of four values, in as few registers as will hold it.
template <typename T>
class Quad {
  public:
    Quad() = default;
    explicit Quad(const T* row) {
        for (std::size_t at = 0; at < parts_.size(); ++at)
            parts_[at] = Part::load_aligned(row + at * Part::size);
    }

    // Not aligned.
    void store(T* row) const {
        for (std::size_t at = 0; at < parts_.size(); ++at) parts_[at].store_unaligned(row + at * Part::size);
    }

    void add_to(T* row) const {
        for (std::size_t at = 0; at < parts_.size(); ++at)
            (Part::load_aligned(row + at * Part::size) + parts_[at]).store_aligned(row + at * Part::size);
    }

  private:
    using Part = xsimd::make_sized_batch_t<T, std::min<std::size_t>(4, lane_count<T>)>;
    std::array<Part, 4 / Part::size> parts_;
};

// Rows of four values, on their way from lanes to the caller's rows of three.
template <typename T, std::size_t Capacity>
class Quads {
  public:
    // Fills one row for each lane, from row `first` on.
    void set(std::size_t first, const Vector<T>& vector, Batch<T> fourth = T(0)) {
        scatter_records<T>({vector.x, vector.y, vector.z, fourth},
                           [&](std::size_t lane) { return rows_[first + lane]; });
    }

    const T* operator[](std::size_t row) const { return rows_[row]; }

    // Copies (x, y, z) from rows source(0) ... source(count - 1), of which there is at least one.
    template <typename Source>
    void copy_to(T* triples, std::size_t count, Source source) const {
        // Whole rows are quicker to move, and each surplus value is overwritten by the next row.
        for (std::size_t row = 0; row < count - 1; ++row)
            Quad<T>(rows_[source(row)]).store(triples + 3 * row);
        std::memcpy(triples + 3 * (count - 1), rows_[source(count - 1)], 3 * sizeof(T));
    }

  private:
    alignas(64) T rows_[Capacity][4];
};

// One row of an array for each lane.
struct Rows {
    const std::uint32_t* offsets;  // three times each row's index
    bool may_be_last;
};

template <typename T>
Vector<T> gather(const T* values, Rows rows) {
    // Loads are what limits a gather, so offsets are read two at a time.
    const auto address = [&](std::size_t lane) {
        std::uint64_t pair;
        std::memcpy(&pair, rows.offsets + lane / 2 * 2, sizeof pair);
        return values + std::bit_cast<std::array<std::uint32_t, 2>>(pair)[lane % 2];
    };
    return load_rows<T>(address, rows.may_be_last);
}

}  // namespace facefold::normals

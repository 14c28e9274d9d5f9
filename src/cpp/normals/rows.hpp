// Between rows of (x, y, z) in memory and one row in each lane.
//
// Rows are read 16 bytes at a time and transposed in registers, which is several times as fast as
// the gather instructions.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "normals/lanes.hpp"

namespace facefold::normals {

// Sixteen bytes: the unit within which shuffles are cheap on every processor.
template <typename T>
inline constexpr std::size_t piece_size = 16 / sizeof(T);

template <typename T>
using Square = std::array<Lanes<T>, piece_size<T>>;

// A register whose k-th piece is read from address(k).
template <typename T, typename Address>
Lanes<T> load_pieces(Address address) {
#if XSIMD_WITH_AVX
    const auto pair = [&](std::size_t first) {
        return _mm256_loadu2_m128(reinterpret_cast<const float*>(address(first + 1)),
                                  reinterpret_cast<const float*>(address(first)));
    };
#if XSIMD_WITH_AVX512DQ
    return xsimd::bitwise_cast<T>(
        Lanes<float>(_mm512_insertf32x8(_mm512_castps256_ps512(pair(0)), pair(2), 1)));
#else
    return xsimd::bitwise_cast<T>(Lanes<float>(pair(0)));
#endif
#else
    return Lanes<T>::load_unaligned(address(0));
#endif
}

// Writes a register's k-th piece at address(k).
template <typename T, typename Address>
void store_pieces(Lanes<T> lanes, Address address) {
#if XSIMD_WITH_AVX
    const auto pair = [&](std::size_t first, __m256 values) {
        _mm256_storeu2_m128(reinterpret_cast<float*>(address(first + 1)),
                            reinterpret_cast<float*>(address(first)), values);
    };
    const auto bits = xsimd::bitwise_cast<float>(lanes);
#if XSIMD_WITH_AVX512DQ
    pair(0, _mm512_extractf32x8_ps(bits, 0));
    pair(2, _mm512_extractf32x8_ps(bits, 1));
#else
    pair(0, bits);
#endif
#else
    lanes.store_unaligned(address(0));
#endif
}

// Within each piece, takes runs of `Run` lanes from `a` and `b` in turn, from half 0 or half 1.
template <std::size_t Run, std::size_t Half, typename T>
Lanes<T> interleave(Lanes<T> a, Lanes<T> b) {
    using Index = xsimd::as_unsigned_integer_t<T>;
    struct Source {
        static constexpr Index get(std::size_t lane, std::size_t size) {
            const std::size_t place = lane % piece_size<T>, run = place / Run;
            return Index(run % 2 * size + lane - place + Half * piece_size<T> / 2 + run / 2 * Run +
                         place % Run);
        }
    };
    return xsimd::shuffle(a, b, xsimd::make_batch_constant<Index, Source, xsimd::default_arch>());
}

// Transposes each piece-by-piece square.
template <typename T>
Square<T> transposed(const Square<T>& rows) {
    const auto low = interleave<1, 0>(rows[0], rows[1]), high = interleave<1, 1>(rows[0], rows[1]);
    if constexpr (piece_size<T> == 2) {
        return {low, high};
    } else {
        const auto next_low = interleave<1, 0>(rows[2], rows[3]),
                   next_high = interleave<1, 1>(rows[2], rows[3]);
        return {interleave<2, 0>(low, next_low), interleave<2, 1>(low, next_low),
                interleave<2, 0>(high, next_high), interleave<2, 1>(high, next_high)};
    }
}

// Entry k holds address(lane)[k] in each lane.
template <typename T, typename Address>
Square<T> load_columns(Address address) {
    const auto row = [&](std::size_t first) {
        return load_pieces<T>([&](std::size_t piece) { return address(first + piece * piece_size<T>); });
    };
    if constexpr (piece_size<T> == 2) {
        return transposed<T>({row(0), row(1)});
    } else {
        return transposed<T>({row(0), row(1), row(2), row(3)});
    }
}

// The row at address(lane) in each lane. A row that may be its array's last is read with care, as
// 16 bytes of floats would run off the end.
template <typename T, typename Address>
Vector<T> load_rows(Address address, bool may_be_last) {
    if constexpr (piece_size<T> == 2) {
        const auto [x, y] = load_columns<T>(address);
        return {x, y, load_columns<T>([&](std::size_t lane) { return address(lane) + 1; })[1]};
    } else if (may_be_last) [[unlikely]] {
        T columns[3][lane_count<T>];
        for (std::size_t lane = 0; lane < lane_count<T>; ++lane)
            for (std::size_t axis = 0; axis < 3; ++axis) columns[axis][lane] = address(lane)[axis];
        return {xsimd::load_unaligned(columns[0]), xsimd::load_unaligned(columns[1]),
                xsimd::load_unaligned(columns[2])};
    } else {
        const auto columns = load_columns<T>(address);
        return {columns[0], columns[1], columns[2]};
    }
}

// One aligned row of four values, in as few registers as will hold it.
template <typename T>
class Quad {
  public:
    Quad() = default;
    explicit Quad(const T* row) {
        for (std::size_t at = 0; at < parts_.size(); ++at)
            parts_[at] = Part::load_aligned(row + at * Part::size);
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
    void set(std::size_t first, const Vector<T>& vector, Lanes<T> fourth = T(0)) {
        if constexpr (piece_size<T> == 2) {
            set_columns(first, 0, {vector.x, vector.y});
            set_columns(first, 2, {vector.z, fourth});
        } else {
            set_columns(first, 0, {vector.x, vector.y, vector.z, fourth});
        }
    }

    const T* operator[](std::size_t row) const { return rows_[row]; }

    // Copies (x, y, z) from rows source(0) ... source(count - 1), of which there is at least one.
    template <typename Source>
    void copy_to(T* triples, std::size_t count, Source source) const {
        // Whole rows are quicker to move, and each surplus value is overwritten by the next row.
        for (std::size_t row = 0; row < count - 1; ++row)
            std::memcpy(triples + 3 * row, rows_[source(row)], 4 * sizeof(T));
        std::memcpy(triples + 3 * (count - 1), rows_[source(count - 1)], 3 * sizeof(T));
    }

  private:
    void set_columns(std::size_t first, std::size_t column, const Square<T>& columns) {
        const auto square = transposed(columns);
        for (std::size_t row = 0; row < piece_size<T>; ++row)
            store_pieces(square[row], [&](std::size_t piece) {
                return &rows_[first + row + piece * piece_size<T>][column];
            });
    }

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

// Between rows of (x, y, z) in memory and one row in each lane.
//
// Rows are read 16 bytes at a time and transposed in registers, which is several times as fast as
// the gather instructions.
#pragma once

#include <cstdint>
#include <cstring>

#include "normals/lanes.hpp"

namespace facefold::normals {

// Sixteen bytes: the unit within which shuffles are cheap on every processor.
template <typename T>
inline constexpr std::size_t piece_size = 16 / sizeof(T);

template <typename T>
using Piece = xsimd::make_sized_batch_t<T, piece_size<T>>;

template <typename T>
using Square = std::array<Lanes<T>, piece_size<T>>;

// A register whose k-th piece is read from address(k).
template <typename T, typename Address>
XSIMD_INLINE Lanes<T> load_pieces(Address address) {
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

// Within each piece, takes runs of `Run` lanes from `a` and `b` in turn, from half 0 or half 1.
template <std::size_t Run, std::size_t Half, typename T>
XSIMD_INLINE Lanes<T> interleave(Lanes<T> a, Lanes<T> b) {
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
XSIMD_INLINE Square<T> transposed(const Square<T>& rows) {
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
XSIMD_INLINE Square<T> load_columns(Address address) {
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
XSIMD_INLINE Vector<T> load_rows(Address address, bool may_be_last) {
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

// Writes each lane's row at address(lane), in the order of the lanes.
template <typename T, typename Address>
XSIMD_INLINE void store_rows(const Vector<T>& rows, Address address) {
    alignas(Lanes<T>) T first[2][lane_count<T>], z[lane_count<T>];
    interleave<1, 0>(rows.x, rows.y).store_aligned(first[0]);
    interleave<1, 1>(rows.x, rows.y).store_aligned(first[1]);
    rows.z.store_aligned(z);
    for (std::size_t lane = 0; lane < lane_count<T>; ++lane) {
        const std::size_t place = lane % piece_size<T>;
        T* row = address(lane);
        std::memcpy(row, &first[2 * place / piece_size<T>][lane - place + 2 * place % piece_size<T>],
                    2 * sizeof(T));
        row[2] = z[lane];
    }
}

// One row of an array for each lane.
struct Rows {
    const std::uint32_t* offsets;  // three times each row's index
    bool may_be_last;
};

template <typename T>
XSIMD_INLINE Vector<T> gather(const T* values, Rows rows) {
    return load_rows<T>([&](std::size_t lane) { return values + rows.offsets[lane]; }, rows.may_be_last);
}

template <typename T>
XSIMD_INLINE void scatter(const Vector<T>& vector, T* values, Rows rows) {
    store_rows(vector, [&](std::size_t lane) { return values + rows.offsets[lane]; });
}

}  // namespace facefold::normals

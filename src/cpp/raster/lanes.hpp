// Reading scattered records into vector lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <xsimd/xsimd.hpp>

// On a hot function: inline all that it calls. Compilers otherwise give up on deeply nested lambdas.
// Not under the sanitizers, whose build it would slow by minutes.
#if defined(__GNUC__) && !defined(__SANITIZE_ADDRESS__)
#define FACEFOLD_FLATTEN [[gnu::flatten]]
#else
#define FACEFOLD_FLATTEN
#endif

namespace facefold::raster {

template <typename T>
using Batch = xsimd::batch<T>;

// Calls body(0) ... body(count - 1), each index a compile-time constant.
template <std::size_t count, typename Body>
XSIMD_INLINE void unrolled(Body&& body) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
        (body(std::integral_constant<std::size_t, index>{}), ...);
    }(std::make_index_sequence<count>{});
}

// 0, 1, 2, ...
template <typename Real>
XSIMD_INLINE Batch<Real> lane_numbers() {
    return []<std::size_t... lane>(std::index_sequence<lane...>) {
        return Batch<Real>(static_cast<Real>(lane)...);
    }(std::make_index_sequence<Batch<Real>::size>{});
}

// Zero in the other lanes.
template <typename Real>
XSIMD_INLINE Batch<Real> where(xsimd::batch_bool<Real> wanted, Batch<Real> values) {
    return values & xsimd::bitwise_cast(wanted);
}

namespace detail {

// The records of lanes `lane`, `lane + 4`, ..., one in each 128-bit block.
template <typename Address>
XSIMD_INLINE Batch<float> load_blocks(const Address& address, std::size_t lane) {
    const auto record = [&](std::size_t block) {
        return reinterpret_cast<const float*>(address(lane + 4 * block));
    };
#if XSIMD_WITH_AVX512DQ
    const __m512 low = _mm512_castps256_ps512(_mm256_loadu2_m128(record(1), record(0)));
    return _mm512_insertf32x8(low, _mm256_loadu2_m128(record(3), record(2)), 1);
#elif XSIMD_WITH_AVX
    return _mm256_loadu2_m128(record(1), record(0));
#else
    return Batch<float>::load_unaligned(record(0));
#endif
}

template <unsigned first, unsigned second>
struct PairFromEach {
    static constexpr std::uint32_t get(std::size_t lane, std::size_t size) {
        return static_cast<std::uint32_t>(lane / 4 * 4 + (lane % 2 ? second : first) + (lane & 2 ? size : 0));
    }
};

// In each block, two fields of `a` and then the same two of `b`.
template <unsigned first, unsigned second>
XSIMD_INLINE Batch<float> pair_from_each(Batch<float> a, Batch<float> b) {
    return xsimd::shuffle(a, b, xsimd::make_batch_constant<std::uint32_t, PairFromEach<first, second>>());
}

}  // namespace detail

// Field f of the result holds, in each lane, field f of the record at address(lane). Plain loads and a
// transposition beat gather instructions. With floats, four fields are read however few are used.
template <typename Real, std::size_t fields = 4, typename Address>
XSIMD_INLINE std::array<Batch<Real>, fields> gather_records(const Address& address) {
    std::array<Batch<Real>, fields> result;
    if constexpr (std::is_same_v<Real, float>) {
        using detail::pair_from_each;
        const auto a = detail::load_blocks(address, 0), b = detail::load_blocks(address, 1);
        const auto c = detail::load_blocks(address, 2), d = detail::load_blocks(address, 3);
        const auto front_ab = pair_from_each<0, 1>(a, b), front_cd = pair_from_each<0, 1>(c, d);
        const auto back_ab = pair_from_each<2, 3>(a, b), back_cd = pair_from_each<2, 3>(c, d);
        result[0] = pair_from_each<0, 2>(front_ab, front_cd);
        if constexpr (fields > 1) result[1] = pair_from_each<1, 3>(front_ab, front_cd);
        if constexpr (fields > 2) result[2] = pair_from_each<0, 2>(back_ab, back_cd);
        if constexpr (fields > 3) result[3] = pair_from_each<1, 3>(back_ab, back_cd);
    } else {
        [&]<std::size_t... lane>(std::index_sequence<lane...>) {
            for (std::size_t field = 0; field < fields; ++field)
                result[field] = Batch<Real>(reinterpret_cast<const Real*>(address(lane))[field]...);
        }(std::make_index_sequence<Batch<Real>::size>{});
    }
    return result;
}

// The least and the greatest value in each column of a table that has at least one row.
template <typename Real, std::size_t columns>
std::pair<std::array<Real, columns>, std::array<Real, columns>> column_bounds(std::span<const Real> table) {
    constexpr std::size_t stretch = columns * Batch<Real>::size;
    std::array<Real, stretch> lows, highs;
    for (std::size_t i = 0; i < stretch; ++i) lows[i] = highs[i] = table[i % columns];
    std::size_t at = 0;
    for (; at + stretch <= table.size(); at += stretch) {
        for (std::size_t i = 0; i < stretch; i += Batch<Real>::size) {
            const auto values = Batch<Real>::load_unaligned(&table[at + i]);
            min(Batch<Real>::load_unaligned(&lows[i]), values).store_unaligned(&lows[i]);
            max(Batch<Real>::load_unaligned(&highs[i]), values).store_unaligned(&highs[i]);
        }
    }
    std::array<Real, columns> low, high;
    std::copy_n(table.begin(), columns, low.begin());
    high = low;
    for (std::size_t i = 0; i < stretch; ++i) {
        const Real rest = at + i < table.size() ? table[at + i] : lows[i];
        low[i % columns] = std::min({low[i % columns], lows[i], rest});
        high[i % columns] = std::max({high[i % columns], highs[i], rest});
    }
    return {low, high};
}

}  // namespace facefold::raster

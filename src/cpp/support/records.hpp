// Between records scattered in memory and one record in each lane.
//
// Records move in whole pieces and are transposed in registers, which is several times as fast
// as the gather instructions.
#pragma once

#include <array>

#include "support/lanes.hpp"

namespace facefold {
namespace pieces {

// Sixteen bytes: the unit within which shuffles are cheap on every processor.
template <typename T>
inline constexpr std::size_t length = 16 / sizeof(T);

template <typename T>
using Square = std::array<Batch<T>, length<T>>;

// A function, since GCC would not always inline a lambda here.
template <typename T>
XSIMD_INLINE const float* field_at(const void* record, std::size_t field) {
    return reinterpret_cast<const float*>(static_cast<const T*>(record) + field);
}

// The records of lanes `lane`, `lane + length`, ..., from `field` on, one in each piece of a register.
template <typename T, typename Address>
XSIMD_INLINE Batch<T> load(const Address& address, std::size_t lane, std::size_t field) {
    const float* first = field_at<T>(address(lane), field);
#if XSIMD_WITH_AVX
    const __m256 low = _mm256_loadu2_m128(field_at<T>(address(lane + length<T>), field), first);
#if XSIMD_WITH_AVX512DQ
    const __m256 high = _mm256_loadu2_m128(field_at<T>(address(lane + 3 * length<T>), field),
                                           field_at<T>(address(lane + 2 * length<T>), field));
    return xsimd::bitwise_cast<T>(Batch<float>(_mm512_insertf32x8(_mm512_castps256_ps512(low), high, 1)));
#else
    return xsimd::bitwise_cast<T>(Batch<float>(low));
#endif
#else
    return xsimd::bitwise_cast<T>(Batch<float>::load_unaligned(first));
#endif
}

// The reverse of `load`.
template <typename T, typename Address>
XSIMD_INLINE void store(Batch<T> values, const Address& address, std::size_t lane, std::size_t field) {
    const auto at = [&](std::size_t piece) { return address(lane + piece * length<T>) + field; };
#if XSIMD_WITH_AVX
    const auto pair = [&](std::size_t first, __m256 both) {
        _mm256_storeu2_m128(reinterpret_cast<float*>(at(first + 1)), reinterpret_cast<float*>(at(first)),
                            both);
    };
    const auto bits = xsimd::bitwise_cast<float>(values);
#if XSIMD_WITH_AVX512DQ
    pair(0, _mm512_extractf32x8_ps(bits, 0));
    pair(2, _mm512_extractf32x8_ps(bits, 1));
#else
    pair(0, bits);
#endif
#else
    values.store_unaligned(at(0));
#endif
}

// Within each piece, takes runs of `Run` lanes from `a` and `b` in turn, from half 0 or half 1.
template <std::size_t Run, std::size_t Half, typename T>
XSIMD_INLINE Batch<T> interleave(Batch<T> a, Batch<T> b) {
    using Index = xsimd::as_unsigned_integer_t<T>;
    struct Source {
        static constexpr Index get(std::size_t lane, std::size_t size) {
            const std::size_t place = lane % length<T>, run = place / Run;
            return Index(run % 2 * size + lane - place + Half * length<T> / 2 + run / 2 * Run + place % Run);
        }
    };
    return xsimd::shuffle(a, b, xsimd::make_batch_constant<Index, Source, xsimd::default_arch>());
}

// Transposes each piece-by-piece square.
template <typename T>
XSIMD_INLINE Square<T> transposed(const Square<T>& rows) {
    const auto low = interleave<1, 0>(rows[0], rows[1]), high = interleave<1, 1>(rows[0], rows[1]);
    if constexpr (length<T> == 2) {
        return {low, high};
    } else {
        const auto next_low = interleave<1, 0>(rows[2], rows[3]),
                   next_high = interleave<1, 1>(rows[2], rows[3]);
        return {interleave<2, 0>(low, next_low), interleave<2, 1>(low, next_low),
                interleave<2, 0>(high, next_high), interleave<2, 1>(high, next_high)};
    }
}

// Entry k holds field `field + k` of each lane's record.
template <typename T, typename Address>
XSIMD_INLINE Square<T> gather(const Address& address, std::size_t field) {
    const auto first = load<T>(address, 0, field), second = load<T>(address, 1, field);
    if constexpr (length<T> == 2)
        return transposed<T>({first, second});
    else
        return transposed<T>({first, second, load<T>(address, 2, field), load<T>(address, 3, field)});
}

// The first few fields, from as few pieces as hold them.
template <typename T, std::size_t fields, typename Address>
XSIMD_INLINE std::array<Batch<T>, fields> gather_fields(const Address& address) {
    const auto front = gather<T>(address, 0);
    if constexpr (fields == 1) {
        return {front[0]};
    } else if constexpr (fields == 2) {
        return {front[0], front[1]};
    } else if constexpr (length<T> == 4 && fields == 3) {
        return {front[0], front[1], front[2]};
    } else if constexpr (length<T> == 4) {
        return {front[0], front[1], front[2], front[3]};
    } else if constexpr (fields == 3) {
        return {front[0], front[1], gather<T>(address, 1)[1]};
    } else {
        const auto back = gather<T>(address, 2);
        return {front[0], front[1], back[0], back[1]};
    }
}

// The reverse of `gather`.
template <typename T, typename Address>
XSIMD_INLINE void scatter(const Square<T>& columns, const Address& address, std::size_t field) {
    const auto rows = transposed<T>(columns);
    for (std::size_t lane = 0; lane < length<T>; ++lane) store<T>(rows[lane], address, lane, field);
}

// A record of four doubles fills a register of AVX, and then needs half as many loads and stores.
template <typename T>
inline constexpr bool record_fills_register = lane_count<T> == 4 && length<T> == 2;

// Piece number `Piece` of `a`, and then that of `b`.
template <std::size_t Piece, typename T>
XSIMD_INLINE Batch<T> join(Batch<T> a, Batch<T> b) {
    using Index = xsimd::as_unsigned_integer_t<T>;
    constexpr Index first = Piece * length<T>;
    return xsimd::shuffle(
        a, b, xsimd::batch_constant<Index, xsimd::default_arch, first, first + 1, first + 4, first + 5>{});
}

// Transposes four registers of two pieces each.
template <typename T>
XSIMD_INLINE std::array<Batch<T>, 4> transposed_whole(Batch<T> a, Batch<T> b, Batch<T> c, Batch<T> d) {
    const auto even = interleave<1, 0>(a, b), odd = interleave<1, 1>(a, b);
    const auto next_even = interleave<1, 0>(c, d), next_odd = interleave<1, 1>(c, d);
    return {join<0>(even, next_even), join<0>(odd, next_odd), join<1>(even, next_even),
            join<1>(odd, next_odd)};
}

#if XSIMD_WITH_AVX512DQ
// Up to eight floats. Loading them whole takes half as many loads as two pieces would.
template <std::size_t fields, typename Address>
XSIMD_INLINE std::array<Batch<float>, fields> gather_long(const Address& address) {
    const auto pair = [&](std::size_t lane) -> Batch<float> {
        return _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(address(lane))),
                                  _mm256_loadu_ps(address(lane + 4)), 1);
    };
    const auto low = transposed<float>({pair(0), pair(1), pair(2), pair(3)}),
               high = transposed<float>({pair(8), pair(9), pair(10), pair(11)});
    std::array<Batch<float>, fields> found;
    unrolled<fields>([&](auto field) {
        constexpr int even_pieces = 0x88, odd_pieces = 0xdd;
        found[field] = _mm512_shuffle_f32x4(low[field % 4], high[field % 4],
                                            decltype(field)::value < 4 ? even_pieces : odd_pieces);
    });
    return found;
}
#endif

}  // namespace pieces

template <typename T>
inline constexpr std::size_t most_fields = XSIMD_WITH_AVX512DQ && std::is_same_v<T, float> ? 8 : 4;

// Entry f holds, in each lane, field f of the record at address(lane). Records are read in whole
// pieces of 16 bytes, however few fields are wanted.
template <typename T, std::size_t fields, typename Address>
XSIMD_INLINE std::array<Batch<T>, fields> gather_records(const Address& address) {
    static_assert(fields >= 1 && fields <= most_fields<T>);
#if XSIMD_WITH_AVX512DQ
    if constexpr (fields > 4)
        return pieces::gather_long<fields>(address);
    else
#endif
        if constexpr (fields == 4 && pieces::record_fills_register<T>) {
        const auto record = [&](std::size_t lane) {
            return Batch<T>::load_unaligned(reinterpret_cast<const T*>(address(lane)));
        };
        return pieces::transposed_whole(record(0), record(1), record(2), record(3));
    } else {
        return pieces::gather_fields<T, fields>(address);
    }
}

// Writes each lane's four fields at address(lane).
template <typename T, typename Address>
XSIMD_INLINE void scatter_records(const std::array<Batch<T>, 4>& fields, const Address& address) {
    if constexpr (pieces::length<T> == 4) {
        pieces::scatter<T>(fields, address, 0);
    } else if constexpr (pieces::record_fills_register<T>) {
        const auto records = pieces::transposed_whole(fields[0], fields[1], fields[2], fields[3]);
        unrolled<4>([&](auto lane) { records[lane].store_unaligned(address(lane)); });
    } else {
        pieces::scatter<T>({fields[0], fields[1]}, address, 0);
        pieces::scatter<T>({fields[2], fields[3]}, address, 2);
    }
}

}  // namespace facefold

// Each part of the triangle list adds into sums of its own, for just the range of vertices that it
// uses, and each vertex then adds up its parts in order. The parts depend on the mesh alone, so the
// result does not depend on the thread count.
#include "normals/one_shot.hpp"

#include <bit>
#include <memory>
#include <utility>

#include "normals/corner.hpp"
#include "normals/points.hpp"
#include "normals/rows.hpp"
#include "support/parallel.hpp"

namespace facefold::normals {
namespace {

constexpr std::size_t triangles_per_block = 256, least_triangles_per_part = 8192, most_parts = 16;
constexpr std::size_t vertices_per_task = 8192;

// Triangles, and a range of whole registers of vertices that holds all of theirs.
struct Part {
    std::size_t begin, end, low, high;
    std::size_t start = 0;  // of its sums, in rows

    std::size_t rows() const { return high - low; }
};

template <typename Index>
Part survey(std::span<const Index> triangles, std::size_t begin, std::size_t end, std::size_t vertex_count) {
    // With no bits set above the low 31, an index can be compared as 32 bits, which is much faster.
    std::uint32_t low = -1, high = 0;
    Index bits = 0;
    for (const Index index : triangles.subspan(3 * begin, 3 * (end - begin))) {
        low = std::min(low, std::uint32_t(index));
        high = std::max(high, std::uint32_t(index));
        bits |= index;
    }
    if (bits >> 31 || high >= vertex_count) refuse_values();
    constexpr std::size_t width = lane_count<float>;
    return {begin, end, low / width * width, (high / width + 1) * width};
}

// As many parts as keep the sums to about two rows a vertex.
template <typename Index>
std::vector<Part> divide(std::span<const Index> triangles, std::size_t vertex_count) {
    const std::size_t count = triangles.size() / 3;
    const std::size_t wanted =
        std::bit_floor(std::clamp<std::size_t>(count / least_triangles_per_part, 1, most_parts));
    std::vector<Part> parts(wanted);
    run_tasks(wanted, [&](std::size_t at) {
        parts[at] = survey(triangles, count * at / wanted, count * (at + 1) / wanted, vertex_count);
    });
    while (true) {
        std::size_t rows = 0;
        for (Part& part : parts) part.start = std::exchange(rows, rows + part.rows());
        if (parts.size() <= 2 || rows <= 2 * vertex_count) return parts;
        for (std::size_t at = 0; at < parts.size() / 2; ++at) {
            const Part a = parts[2 * at], b = parts[2 * at + 1];
            parts[at] = {a.begin, b.end, std::min(a.low, b.low), std::max(a.high, b.high)};
        }
        parts.resize(parts.size() / 2);
    }
}

// Some triangles, padded to whole registers with triangles of no area.
struct Block {
    std::size_t count;
    std::uint32_t offsets[3 * triangles_per_block];  // of each corner in the vertices
    std::uint32_t slots[3 * triangles_per_block];    // and in the part's sums
    bool has_last_vertex;

    template <typename Index>
    Block(std::span<const Index> corners, const Part& part, std::size_t vertex_count)
        : count(corners.size() / 3) {
        const auto low = std::uint32_t(part.low),
                   last = std::uint32_t(std::min(part.high, vertex_count) - 1 - low);
        std::uint32_t highest = 0;
        for (std::size_t at = 0; at < corners.size(); ++at) {
            // Clamped, in case another thread has written to the array since the survey.
            const auto row = std::min(std::uint32_t(corners[at]) - low, last);
            offsets[at] = 3 * (low + row);
            slots[at] = 4 * row;
            highest = std::max(highest, row);
        }
        has_last_vertex = low + highest == vertex_count - 1;
        for (std::size_t at = corners.size(); at % (3 * lane_count<float>); ++at) {
            offsets[at] = offsets[0];
            slots[at] = slots[0];
        }
    }
};

// What one corner of each of a block's triangles adds to its vertex's row: (x, y, z, energy).
template <typename T>
class Shares {
  public:
    XSIMD_INLINE void set(std::size_t first, const Vector<T>& sum, Lanes<T> energy) {
        const std::array columns{sum.x, sum.y, sum.z, energy};
        for (std::size_t column = 0; column < 4; column += size) {
            Square<T> square;
            std::copy_n(&columns[column], size, square.begin());
            square = transposed(square);
            for (std::size_t row = 0; row < size; ++row)
                square[row].store_aligned(&values_[4 * first + (column + row) * lane_count<T>]);
        }
    }

    // Adds the share of triangle first + lane, where `first` starts a register.
    XSIMD_INLINE void add_to(T* row, std::size_t first, std::size_t lane) const {
        for (std::size_t column = 0; column < 4; column += size) {
            const T* share =
                &values_[4 * first + (column + lane % size) * lane_count<T> + lane / size * size];
            (Piece<T>::load_unaligned(row + column) + Piece<T>::load_aligned(share))
                .store_unaligned(row + column);
        }
    }

  private:
    static constexpr std::size_t size = piece_size<T>;
    alignas(Lanes<T>) T values_[4 * triangles_per_block];
};

template <Weighting weighting, typename T>
[[gnu::flatten]] void add_block(const Block& block, const T* points, T* sums) {
    // Only angles differ from corner to corner.
    constexpr std::size_t kinds = weighting == Weighting::angle ? 3 : 1;
    Shares<T> shares[kinds];
    for (std::size_t first = 0; first < block.count; first += lane_count<T>) {
        const auto position = [&](std::size_t corner) {
            return load_rows<T>(
                [&](std::size_t lane) { return points + block.offsets[3 * (first + lane) + corner]; },
                block.has_last_vertex);
        };
        const auto origin = position(0);
        const Corner<T> corner{position(1) - origin, position(2) - origin};
        const auto factor = corner.template factor<weighting>();
        shares[0].set(first, corner.product * factor, corner.square * factor);
        if constexpr (kinds == 3) {
            const auto unit = corner.product * corner.inverse_sine();
            shares[1].set(first, unit * corner.angle_across(corner.first), T(0));
            shares[2].set(first, unit * corner.angle_across(corner.second), T(0));
        }
    }
    for (std::size_t first = 0; first < block.count; first += lane_count<T>)
        for (std::size_t lane = 0; lane < lane_count<T>; ++lane)
            for (std::size_t corner = 0; corner < 3; ++corner)
                shares[corner % kinds].add_to(sums + block.slots[3 * (first + lane) + corner], first, lane);
}

// The normals of the vertices from `begin`, which starts a register.
template <Weighting weighting, typename T>
[[gnu::flatten]] void finish(std::span<const Part> parts, const T* sums, std::size_t begin,
                             std::span<T> normals) {
    const std::size_t end = begin + normals.size() / 3;
    std::vector<Part> nearby;
    std::ranges::copy_if(parts, std::back_inserter(nearby),
                         [&](const Part& part) { return part.low < end && part.high > begin; });
    for (std::size_t first = begin; first < end; first += lane_count<T>) {
        NormalSum<weighting, T> total;
        for (const Part& part : nearby) {
            if (first < part.low || first >= part.high) continue;
            const T* rows = sums + 4 * (part.start + first - part.low);
            total.sum = total.sum + load_rows<T>([&](std::size_t lane) { return rows + 4 * lane; }, false);
            if constexpr (weighting == Weighting::area)
                total.energy += load_columns<T>([&](std::size_t lane) {
                                    return rows + 4 * lane + 4 - piece_size<T>;
                                }).back();
        }
        T spare[3 * lane_count<T>];
        const auto rest = normals.subspan(3 * (first - begin));
        T* rows = rest.size() < std::size(spare) ? spare : rest.data();
        store_rows(total.normal().unit, [&](std::size_t lane) { return rows + 3 * lane; });
        if (rows == spare) std::copy_n(spare, rest.size(), rest.begin());
    }
}

}  // namespace

template <typename T, typename Index>
void vertex_normals(std::span<const T> vertices, std::span<const Index> triangles, Weighting weighting,
                    std::span<T> normals) {
    const std::size_t vertex_count = vertices.size() / 3;
    const Points<T> points(vertices);
    const auto parts = divide(triangles, vertex_count);
    const auto sums = std::make_unique_for_overwrite<T[]>(4 * (parts.back().start + parts.back().rows()));
    with_constant(weighting, [&](auto constant) {
        run_tasks(parts.size(), [&](std::size_t number) {
            const Part& part = parts[number];
            std::fill_n(&sums[4 * part.start], 4 * part.rows(), T(0));
            for (std::size_t first = part.begin; first < part.end; first += triangles_per_block) {
                const auto corners =
                    triangles.subspan(3 * first, 3 * std::min(triangles_per_block, part.end - first));
                add_block<constant()>(Block(corners, part, vertex_count), points.data(),
                                      &sums[4 * part.start]);
            }
        });
        parallel_for(vertex_count, vertices_per_task, [&](std::size_t begin, std::size_t end) {
            finish<constant(), T>(parts, sums.get(), begin, normals.subspan(3 * begin, 3 * (end - begin)));
        });
    });
}

template void vertex_normals(std::span<const float>, std::span<const std::int32_t>, Weighting,
                             std::span<float>);
template void vertex_normals(std::span<const float>, std::span<const std::int64_t>, Weighting,
                             std::span<float>);
template void vertex_normals(std::span<const double>, std::span<const std::int32_t>, Weighting,
                             std::span<double>);
template void vertex_normals(std::span<const double>, std::span<const std::int64_t>, Weighting,
                             std::span<double>);

}  // namespace facefold::normals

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

constexpr std::size_t block_size = 256, least_triangles_per_part = 8192, most_parts = 16;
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

// Some triangles, padded to whole registers.
struct Block {
    std::size_t count;
    std::uint32_t offsets[3 * block_size];  // of each corner in the vertices
    std::uint32_t slots[3 * block_size];    // and in the part's sums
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
        for (std::size_t at = corners.size(); at % (3 * lane_count<float>); ++at) offsets[at] = offsets[0];
    }
};

template <Weighting weighting, typename T>
[[gnu::flatten]] void add_block(const Block& block, const T* points, T* sums) {
    // Only angles differ from corner to corner.
    constexpr std::size_t kinds = weighting == Weighting::angle ? 3 : 1;
    Quads<T, block_size> terms[kinds];
    for (std::size_t first = 0; first < block.count; first += lane_count<T>) {
        const auto position = [&](std::size_t corner) {
            return load_rows<T>(
                [&](std::size_t lane) { return points + block.offsets[3 * (first + lane) + corner]; },
                block.has_last_vertex);
        };
        const auto origin = position(0);
        const auto found = NormalSum<weighting, T>::of_triangle({position(1) - origin, position(2) - origin});
        for (std::size_t kind = 0; kind < kinds; ++kind)
            terms[kind].set(first, found[kind].sum, found[kind].energy);
    }
    for (std::size_t triangle = 0, count = block.count; triangle < count; ++triangle)
        for (std::size_t corner = 0; corner < 3; ++corner)
            terms[corner % kinds].add_to(sums + block.slots[3 * triangle + corner], triangle);
}

// The normals of a block of vertices, from `begin`, which starts a register, to `end`.
template <Weighting weighting, typename T>
[[gnu::flatten]] void finish_block(std::span<const Part> parts, const T* sums, std::size_t begin,
                                   std::size_t end, T* normals) {
    std::array<NormalSum<weighting, T>, block_size / lane_count<T>> totals;
    for (auto& total : totals) total = total.empty();
    for (const Part& part : parts) {
        for (std::size_t first = std::max(begin, part.low); first < std::min(end, part.high);
             first += lane_count<T>) {
            const auto row = [rows = sums + 4 * (part.start + first - part.low)](std::size_t lane) {
                return rows + 4 * lane;
            };
            const auto last =
                load_columns<T>([&](std::size_t lane) { return row(lane) + 4 - piece_size<T>; });
            totals[(first - begin) / lane_count<T>] += {load_rows<T>(row, false), last.back()};
        }
    }
    Quads<T, block_size> units;
    for (std::size_t at = 0; at < totals.size(); ++at)
        units.set(at * lane_count<T>, totals[at].normal().unit);
    units.copy_to(normals + 3 * begin, end - begin, std::identity{});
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
            for (std::size_t first = part.begin; first < part.end; first += block_size) {
                const auto corners = triangles.subspan(3 * first, 3 * std::min(block_size, part.end - first));
                add_block<constant()>(Block(corners, part, vertex_count), points.data(),
                                      &sums[4 * part.start]);
            }
        });
        parallel_for(vertex_count, vertices_per_task, [&](std::size_t begin, std::size_t end) {
            for (std::size_t first = begin; first < end; first += block_size)
                finish_block<constant(), T>(parts, sums.get(), first, std::min(end, first + block_size),
                                            normals.data());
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

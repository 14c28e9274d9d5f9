#include "normals/fans.hpp"

#include <algorithm>

#include "normals/links.hpp"
#include "support/lanes.hpp"
#include "support/parallel.hpp"

namespace facefold::normals {
namespace {

using Index = std::uint32_t;

// Chains each vertex's links end to end, in n log n time however many share an edge.
class Rings {
  public:
    struct Ring {
        Index vertex, start, length;
    };

    Ring add(Index vertex, std::span<Link> links) {
        const auto start = static_cast<Index>(neighbors_.size());
        connect(links);
        // Open chains are taken from their first link, so that they come out whole.
        for (const bool from_first : {true, false})
            for (Index link = 0; link < links.size(); ++link)
                if (!(from_first && marks_[link].is_successor)) follow(vertex, links, link);
        // One closed chain needs neither its break nor its start again.
        if (neighbors_.size() - start == links.size() + 2 && neighbors_[start] == neighbors_.end()[-2])
            neighbors_.resize(neighbors_.size() - 2);
        return {vertex, start, static_cast<Index>(neighbors_.size() - start)};
    }

    // Past its end a ring stays at its first neighbour.
    Index neighbor(const Ring& ring, Index step) const {
        return ring.length ? neighbors_[ring.start + (step < ring.length ? step : 0)] : ring.vertex;
    }

  private:
    struct Mark {
        Index successor = 0;  // the first link that starts where this one ends, or the count of links
        bool taken = false;
        bool is_successor = false;
    };

    void connect(std::span<Link> links) {
        std::sort(links.begin(), links.end());
        marks_.assign(links.size() + 1, {});
        for (std::size_t link = 0; link < links.size(); ++link) {
            const auto next = std::ranges::lower_bound(links, links[link].to, {}, &Link::from);
            const bool joins = next != links.end() && next->from == links[link].to;
            marks_[link].successor = static_cast<Index>(joins ? next - links.begin() : links.size());
            marks_[marks_[link].successor].is_successor = true;
        }
    }

    void follow(Index vertex, std::span<const Link> links, Index link) {
        if (marks_[link].taken) return;
        neighbors_.push_back(links[link].from);
        for (; link < links.size() && !marks_[link].taken; link = marks_[link].successor) {
            marks_[link].taken = true;
            neighbors_.push_back(links[link].to);
        }
        neighbors_.push_back(vertex);
    }

    std::vector<Mark> marks_;
    std::vector<Index> neighbors_;
};

Window make_window(Links& links, Index begin, Index end, Index last_vertex) {
    constexpr std::size_t width = lane_count<float>;
    Rings rings;
    const std::size_t spare = (width - (end - begin) % width) % width;
    std::vector<Rings::Ring> order(spare, {begin, 0, 0});
    for (Index vertex = begin; vertex < end; ++vertex) order.push_back(rings.add(vertex, links.of(vertex)));
    std::ranges::stable_sort(order, {}, &Rings::Ring::length);

    Window window{begin, std::vector<std::uint16_t>(end - begin), {}, {}};
    for (std::size_t place = spare; place < order.size(); ++place)
        window.places[order[place].vertex - begin] = static_cast<std::uint16_t>(place);
    for (std::size_t first = 0; first < order.size(); first += width) {
        const auto members = std::span(order).subspan(first, width);
        Group& group = window.groups.emplace_back(
            Group{window.offsets.size(), std::max(members.back().length, 1u), false});
        const auto append = [&](Index vertex) {
            window.offsets.push_back(3 * vertex);
            group.has_last_vertex |= vertex == last_vertex;
        };
        for (const auto& ring : members) append(ring.vertex);
        for (Index step = 0; step < group.steps; ++step)
            for (const auto& ring : members) append(rings.neighbor(ring, step));
    }
    window.offsets.shrink_to_fit();
    return window;
}

}  // namespace

Fans::Fans(std::span<const std::int32_t> triangles, std::size_t vertex_count)
    : vertex_count_(vertex_count), windows_(chunk_count(vertex_count, Window::capacity)) {
    Links links(triangles, vertex_count);
    parallel_for(vertex_count, Window::capacity, [&](std::size_t begin, std::size_t end) {
        windows_[begin / Window::capacity] =
            make_window(links, Index(begin), Index(end), Index(vertex_count - 1));
    });
}

}  // namespace facefold::normals

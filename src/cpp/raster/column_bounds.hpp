// The range of each column of a table.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "support/lanes.hpp"

namespace facefold::raster {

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

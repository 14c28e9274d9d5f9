// The loop of the OBJ writer.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

namespace facefold::io {

// The text before a number, and its significant digits. With 0 it gets the fewest that give the same double
// back, and with 9 the fewest that give the same float.
using Column = std::pair<std::string, int>;

// A line for each row of values. Whole numbers are written in full, as integers.
std::string format_rows(std::span<const double> values, const std::vector<Column>& columns);

}  // namespace facefold::io

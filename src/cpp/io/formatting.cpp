#include "io/formatting.hpp"

#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>

namespace facefold::io {
namespace {

void append(std::string& text, double value, int digits) {
    char first[32], *const last = std::end(first);
    const bool is_whole = std::abs(value) < 1e15 && value == double(std::int64_t(value));
    const auto written = is_whole ? std::to_chars(first, last, std::int64_t(value))
                         : digits == std::numeric_limits<float>::max_digits10
                             ? std::to_chars(first, last, float(value))
                         : digits ? std::to_chars(first, last, value, std::chars_format::general, digits)
                                  : std::to_chars(first, last, value);
    text.append(first, std::size_t(written.ptr - first));
}

}  // namespace

std::string format_rows(std::span<const double> values, const std::vector<Column>& columns) {
    std::string text;
    for (auto value = values.begin(); value != values.end(); text += '\n')
        for (const auto& [before, digits] : columns) append(text += before, *value++, digits);
    return text;
}

}  // namespace facefold::io

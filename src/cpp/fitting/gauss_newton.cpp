#include "fitting/gauss_newton.hpp"

#include <optional>

#include "fitting/symmetric.hpp"

namespace facefold::fitting {

template <typename T>
void gauss_newton(std::size_t rows, std::size_t columns, const JacobianRows<T>& write,
                  std::span<double> hessian) {
    // Few parts, since each holds a matrix.
    constexpr std::size_t jacobian_block = 64, most_parts = 8, least_blocks = 12;
    const std::size_t part_rows =
        jacobian_block * std::max(least_blocks, chunk_count(rows, most_parts * jacobian_block));
    const auto side = static_cast<Index>(columns);
    std::vector<std::optional<Symmetric<T>>> parts(chunk_count(rows, part_rows));
    parallel_for(rows, part_rows, [&](std::size_t begin, std::size_t end) {
        Symmetric<T>& sum = parts[begin / part_rows].emplace(side);
        sum.values().setZero();
        std::vector<T> block(std::min(jacobian_block, end - begin) * columns + Symmetric<T>::overrun);
        for (std::size_t first = begin; first < end; first += jacobian_block) {
            const std::size_t count = std::min(jacobian_block, end - first);
            write(first, first + count, block.data());
            sum.add_squares(block.data(), static_cast<Index>(count), 2);
        }
    });
    auto total = as_square(hessian, side);
    total.setZero();
    for (const auto& part : parts) total += part->values().template cast<double>();
    total.template triangularView<Eigen::StrictlyUpper>() = total.transpose();
    // Rounding must not leave it indefinite.
    total.diagonal() *= 1 + 8 * double{std::numeric_limits<T>::epsilon()};
}

template void gauss_newton(std::size_t, std::size_t, const JacobianRows<float>&, std::span<double>);
template void gauss_newton(std::size_t, std::size_t, const JacobianRows<double>&, std::span<double>);

}  // namespace facefold::fitting

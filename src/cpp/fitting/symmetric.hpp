// Rank updates and Cholesky's factorisation, in register tiles.
//
// A fit's matrices have about a hundred columns. Eigen's routines spend most of their time at that size on
// packing their operands, which these read in place.
#pragma once

#include "fitting/algebra.hpp"
#include "support/buffer.hpp"

namespace facefold::fitting {

// A symmetric matrix, of which only the lower triangle counts, and any further rows below it.
template <typename T>
class Symmetric {
  public:
    // How far past its end `add_squares` may read.
    static constexpr Index overrun = 16;

    // Its values are not initialised.
    explicit Symmetric(Index size, Index rows_below = 0);

    auto values() { return View<Eigen::MatrixX<T>>(values_.get(), rows_, size_, stride_); }
    auto values() const { return View<const Eigen::MatrixX<T>>(values_.get(), rows_, size_, stride_); }

    // Adds factor * v v' for each of `count` vectors v, which lie end to end.
    void add_squares(const T* vectors, Index count, T factor);

    // Turns the first `count` columns into those of the Cholesky factor, and the others into their Schur
    // complement. So a row b' below becomes (L^-1 b)'. False unless that corner is positive definite.
    bool eliminate(Index count);

  private:
    template <typename Matrix>
    using View = Eigen::Map<Matrix, 0, Eigen::OuterStride<>>;

    void update_panel(Index column, Index rows, const T* vectors, Index stride, Index count, T factor);
    bool factorise_panel(Index column, Index rows, Index end);

    Index size_, rows_, stride_;
    Buffer<T> values_;
};

}  // namespace facefold::fitting

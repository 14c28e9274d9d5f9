#include "fitting/symmetric.hpp"

#include "support/lanes.hpp"

namespace facefold::fitting {
namespace {

// Columns are taken in panels of four, and a tile is as many registers of each as the processor can spare.
constexpr Index panel = 4, tallest_tile = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64 ? 4 : 3;

template <typename T>
constexpr Index lanes = lane_count<T>;

Index rounded_up(Index count, Index unit) { return (count + unit - 1) / unit * unit; }

// tile += factor * the sum of v[rows] v[columns]', over `count` vectors v that are `step` apart.
template <Index height, typename T>
FACEFOLD_FLATTEN void update_tile(T* tile, Index stride, const T* rows, const T* columns, Index step,
                                  Index count, T factor) {
    Batch<T> sums[height * panel];
    unrolled<height * panel>([&](auto at) { sums[at] = T(0); });
    for (; count--; rows += step, columns += step)
        unrolled<height * panel>([&](auto at) {
            const auto own = Batch<T>::load_unaligned(rows + at % height * lanes<T>);
            sums[at] = xsimd::fma(own, Batch<T>(columns[at / height]), sums[at]);
        });
    unrolled<height * panel>([&](auto at) {
        T* place = tile + at / height * stride + at % height * lanes<T>;
        xsimd::fma(Batch<T>(factor), sums[at], Batch<T>::load_aligned(place)).store_aligned(place);
    });
}

}  // namespace

template <typename T>
Symmetric<T>::Symmetric(Index size, Index rows_below)
    : size_(size),
      rows_(size + rows_below),
      // An odd number of cache lines, so that the columns do not compete for a set.
      stride_((chunk_count(rows_ * sizeof(T), 64) | 1) * 64 / sizeof(T)),
      values_(make_buffer<T>(stride_ * rounded_up(size, panel))) {
    auto padded = Eigen::MatrixX<T>::Map(values_.get(), stride_, rounded_up(size, panel));
    padded.bottomRows(stride_ - rows_).setZero(), padded.rightCols(padded.cols() - size).setZero();
}

template <typename T>
void Symmetric<T>::add_squares(const T* vectors, Index count, T factor) {
    for (Index column = 0; column < size_; column += panel)
        update_panel(column, size_, vectors, size_, count, factor);
}

// Left-looking within a block of columns, which stays in cache, and right-looking between blocks.
template <typename T>
bool Symmetric<T>::eliminate(Index count) {
    constexpr Index block = 128;
    // The factor is zero from this row down, so far. That halves the work on an identity below.
    Index rows = size_;
    for (Index first = 0; first < count; first += block) {
        const Index end = std::min(first + block, count);
        for (Index column = first; column < size_; column += panel) {
            const Index last = std::min(column + panel, end);
            for (Index pivot = column; pivot < last; ++pivot)
                while (!values().col(pivot).tail(rows_ - rows).isZero(0)) ++rows;
            update_panel(column, rows, &values_[first * stride_], stride_, std::min(column, end) - first, -1);
            if (!factorise_panel(column, rows, last)) return false;
        }
    }
    return true;
}

template <typename T>
void Symmetric<T>::update_panel(Index column, Index rows, const T* vectors, Index stride, Index count,
                                T factor) {
    for (Index row = column / lanes<T> * lanes<T>; row < rows; row += tallest_tile * lanes<T>) {
        const Index height = std::min(tallest_tile, rounded_up(rows - row, lanes<T>) / lanes<T>);
        unrolled<tallest_tile>([&](auto less_one) {
            if (height == less_one + 1)
                update_tile<less_one + 1>(&values_[column * stride_ + row], stride_, vectors + row,
                                          vectors + column, stride, count, factor);
        });
    }
}

// Its columns up to `end`, each of which is then taken out of the panel's later ones.
template <typename T>
bool Symmetric<T>::factorise_panel(Index column, Index rows, Index end) {
    const Index top = column / lanes<T> * lanes<T>, stride = stride_;
    for (Index pivot = column; pivot < end; ++pivot) {
        T* own = &values_[pivot * stride];
        if (!(own[pivot] > 0)) return false;
        const T inverse = 1 / std::sqrt(own[pivot]);
        // Rows above the diagonal share its registers, and must not grow without limit.
        std::fill(own + top, own + pivot, T(0));
        for (Index row = top; row < rows; row += lanes<T>)
            (Batch<T>::load_aligned(own + row) * inverse).store_aligned(own + row);
        for (Index later = pivot + 1; later < column + panel; ++later) {
            T* other = &values_[later * stride];
            const Batch<T> share = own[later];
            for (Index row = top; row < rows; row += lanes<T>)
                xsimd::fnma(share, Batch<T>::load_aligned(own + row), Batch<T>::load_aligned(other + row))
                    .store_aligned(other + row);
        }
    }
    return true;
}

template class Symmetric<float>;
template class Symmetric<double>;

}  // namespace facefold::fitting

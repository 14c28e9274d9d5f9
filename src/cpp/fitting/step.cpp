#include "fitting/step.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "fitting/secular.hpp"

namespace facefold::fitting {
namespace {

using Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using MatrixView = Eigen::Map<const Matrix>;
using VectorView = Eigen::Map<const Vector>;
// Eigen copies the indices of a view, so it is given a span and not a vector.
using Indices = std::span<const Index>;

VectorView view(std::span<const double> values) { return {values.data(), std::ssize(values)}; }

std::span<double> span(Vector& values) { return {values.data(), static_cast<std::size_t>(values.size())}; }

// A direction that nothing determines gets the least ridge that lets the factorisation through.
Eigen::LLT<Matrix> factorise(Matrix matrix) {
    const Vector scales = (matrix.diagonal().array() > 0).select(matrix.diagonal(), 1.0);
    Eigen::LLT<Matrix> factors(matrix.rows());
    for (double ridge = 1e-14; ridge < 1; ridge *= 100) {
        matrix.diagonal() += ridge * scales;
        if (factors.compute(matrix).info() == Eigen::Success) return factors;
    }
    throw std::domain_error("curvature must be finite and positive semi-definite");
}

struct RadialStep {
    Vector step;
    double multiplier;
};

// The problem with no bounds. Only the curvature's lower triangle is read.
RadialStep radial_step(const Vector& gradient, const Matrix& curvature, const Region& region) {
    const VectorView position = view(region.position);
    if (!position.size() || region.radius == 0) return {-position, 0};
    if (std::isinf(region.radius)) return {-factorise(curvature).solve(gradient), 0};
    if (!region.on_sphere) {
        const Eigen::LLT<Matrix> factors(curvature);
        if (factors.info() == Eigen::Success) {
            Vector step = -factors.solve(gradient);
            if ((position + step).norm() <= region.radius) return {step, 0};
        }
    }
    const Eigen::Tridiagonalization<Matrix> reduced(curvature);
    Vector diagonal = reduced.diagonal(), beside = reduced.subDiagonal(), end(position.size());
    Vector pull = curvature.selfadjointView<Eigen::Lower>() * position - gradient;
    pull.applyOnTheLeft(reduced.matrixQ().transpose());
    const double multiplier =
        minimise_on_sphere({span(diagonal), span(beside)}, span(pull), region.radius, span(end));
    end.applyOnTheLeft(reduced.matrixQ());
    return {end - position, multiplier};
}

// Which bounded unknowns are held at a bound, and the best step given that.
class ActiveSet {
  public:
    ActiveSet(VectorView gradient, MatrixView curvature, const Region& region, std::span<double> step)
        : gradient_(gradient),
          curvature_(curvature),
          region_(region),
          step_(step.data(), std::ssize(step)),
          radial_(std::ssize(region.position)) {
        for (std::size_t i = 0; i < region.lower.size(); ++i)
            sides_.push_back(region.lower[i] >= 0 ? lower : region.upper[i] <= 0 ? upper : neither);
    }

    // Eliminates the free unknowns that have no radius, and solves for the rest.
    double solve() {
        std::vector<Index> places;
        step_.setZero();
        for (std::size_t i = 0; i < sides_.size(); ++i) {
            if (is_free(i))
                places.push_back(place(i));
            else
                step_[place(i)] = sides_[i] == lower ? region_.lower[i] : region_.upper[i];
        }
        const Indices free = places;
        const Vector slope = gradient_ + curvature_ * step_;
        const auto factors = factorise(curvature_(free, free));
        Matrix coupling = curvature_(free, Eigen::seqN(0, radial_));
        Vector rest = slope(free);
        Matrix reduced = curvature_.topLeftCorner(radial_, radial_);
        factors.matrixL().solveInPlace(rest);
        if (coupling.size()) {
            factors.matrixL().solveInPlace(coupling);
            reduced.selfadjointView<Eigen::Lower>().rankUpdate(coupling.transpose(), -1);
        }
        const auto best = radial_step(slope.head(radial_) - coupling.transpose() * rest, reduced, region_);
        step_.head(radial_) = best.step;
        rest += coupling * best.step;
        factors.matrixU().solveInPlace(rest);
        step_(free) = -rest;
        return best.multiplier;
    }

    // The unknowns that the step carries out of bounds and, if asked, those held against their will.
    std::vector<std::size_t> misplaced(bool release) const {
        std::vector<std::size_t> found;
        for (std::size_t i = 0; i < sides_.size(); ++i) {
            const Index at = place(i);
            if (is_free(i)) {
                if (step_[at] < region_.lower[i] || step_[at] > region_.upper[i]) found.push_back(i);
            } else if (release && region_.lower[i] < region_.upper[i]) {
                const double slope = gradient_[at] + curvature_.col(at).dot(step_);
                if ((sides_[i] == lower ? -slope : slope) > 1e-12 * std::abs(gradient_[at]))
                    found.push_back(i);
            }
        }
        return found;
    }

    void flip(std::size_t i) {
        sides_[i] = !is_free(i) ? neither : step_[place(i)] < region_.lower[i] ? lower : upper;
    }

    bool is_free(std::size_t i) const { return sides_[i] == neither; }

  private:
    enum Side { lower, neither, upper };

    Index place(std::size_t i) const { return radial_ + static_cast<Index>(i); }

    VectorView gradient_;
    MatrixView curvature_;
    const Region& region_;
    Eigen::Map<Vector> step_;
    Index radial_;
    std::vector<Side> sides_;
};

}  // namespace

double best_step(std::span<const double> gradient, std::span<const double> curvature, const Region& region,
                 std::span<double> step, std::span<bool> free) {
    const Index size = std::ssize(gradient);
    ActiveSet set(view(gradient), {curvature.data(), size, size}, region, step);

    // Block principal pivoting (Judice and Pires): flip every misplaced unknown while that helps, and
    // otherwise one at a time. A problem that is not convex could cycle, so in the end none is released.
    constexpr int tries = 3, rounds_with_release = 200;
    std::size_t fewest = gradient.size() + 1;
    double multiplier = 0;
    for (int round = 0, patience = tries;; ++round) {
        multiplier = set.solve();
        auto misplaced = set.misplaced(round < rounds_with_release);
        if (misplaced.empty()) break;
        patience = misplaced.size() < fewest ? tries : patience - 1;
        fewest = std::min(fewest, misplaced.size());
        if (patience < 0) misplaced = {misplaced.back()};
        for (std::size_t i : misplaced) set.flip(i);
    }
    const std::size_t radial = region.position.size();
    for (std::size_t i = 0; i < free.size(); ++i) free[i] = i < radial || set.is_free(i - radial);
    return multiplier;
}

void invert(std::span<const double> matrix, std::span<const bool> free, std::span<double> inverse) {
    const Index size = std::ssize(free);
    std::vector<Index> places;
    for (Index i = 0; i < size; ++i)
        if (free[static_cast<std::size_t>(i)]) places.push_back(i);
    const Indices kept = places;
    const Index count = std::ssize(kept);
    const auto factors = factorise(MatrixView(matrix.data(), size, size)(kept, kept));

    // The factor's inverse is triangular, so a strip of it needs only the factor's lower corner.
    constexpr Index strip = 24;
    Matrix root = Matrix::Identity(count, count), product = Matrix::Zero(count, count);
    for (Index first = 0; first < count; first += strip) {
        const Index below = count - first;
        const auto corner = factors.matrixLLT().bottomRightCorner(below, below);
        corner.triangularView<Eigen::Lower>().solveInPlace(
            root.block(first, first, below, std::min(strip, below)));
    }
    for (Index first = 0; first < count; first += strip) {
        const Index end = std::min(first + strip, count);
        product.topLeftCorner(end, end).selfadjointView<Eigen::Lower>().rankUpdate(
            root.block(first, 0, end - first, end).transpose());
    }
    Eigen::Map<Matrix> result(inverse.data(), size, size);
    result.setZero();
    result(kept, kept) = Matrix(product.selfadjointView<Eigen::Lower>());
}

}  // namespace facefold::fitting

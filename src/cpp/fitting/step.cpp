#include "fitting/step.hpp"

#include <Eigen/Eigenvalues>
#include <optional>
#include <stdexcept>

#include "fitting/quadratic.hpp"
#include "fitting/secular.hpp"
#include "fitting/symmetric.hpp"

namespace facefold::fitting {
namespace {

using Factors = Symmetric<double>;
// Eigen copies the indices of a view, so it is given a span and not a vector.
using Indices = std::span<const Index>;

// The matrix and the rows below it, with its first `count` parameters eliminated. A direction among those
// that nothing determines gets the least ridge that lets the factorisation through.
Factors eliminated(const auto& matrix, const auto& below, Index count) {
    Factors factors(matrix.rows(), below.rows());
    for (double ridge = 1e-14; ridge < 1; ridge *= 100) {
        factors.values() << matrix, below;
        for (double& pivot : factors.values().diagonal().head(count))
            pivot += ridge * (pivot > 0 ? pivot : 1);
        if (factors.eliminate(count)) return factors;
    }
    throw std::domain_error("a Hessian must be finite and positive semi-definite");
}

// For factors with a gradient as their last row: the best step in the eliminated parameters, given the
// step in the others.
Vector substituted(const Factors& factors, const Vector& others = {}) {
    const auto values = factors.values();
    const Index count = values.cols() - others.size();
    Vector step = -values.bottomRows<1>().head(count).transpose();
    step.noalias() -= values.block(count, 0, others.size(), count).transpose() * others;
    values.topLeftCorner(count, count).triangularView<Eigen::Lower>().transpose().solveInPlace(step);
    return step;
}

// The Hessian and the gradient that are left once `count` parameters are eliminated.
std::pair<Matrix, Vector> remainder(const Factors& factors, Index count) {
    const auto values = factors.values();
    const Index left = values.cols() - count;
    return {values.block(count, count, left, left).selfadjointView<Eigen::Lower>(),
            values.bottomRows<1>().tail(left)};
}

Vector newton_step(const auto& gradient, const auto& hessian) {
    return substituted(eliminated(hessian, gradient.transpose(), hessian.rows()));
}

// The transposed inverse of the Cholesky factor, whose product with its transpose is the matrix's inverse.
Matrix inverse_root(const auto& matrix) {
    const Index size = matrix.rows();
    return eliminated(matrix, Matrix::Identity(size, size), size).values().bottomRows(size);
}

// Newton's method on the secular equation. Each round is a factorisation, so it is worth only a few, and it
// fails near the hard case.
std::optional<Step> secular_step(const Vector& pull, const Matrix& hessian, const Region& region,
                                 double multiplier) {
    constexpr int most_rounds = 4;
    Factors factors(pull.size(), 1);
    const auto lower = factors.values().topRows(pull.size()).triangularView<Eigen::Lower>();
    for (int round = 0; round < most_rounds; ++round) {
        factors.values() << hessian, -pull.transpose();
        factors.values().diagonal().array() += multiplier;
        if (!factors.eliminate(pull.size())) break;
        const Vector end = substituted(factors), rate = lower.transpose().solve(lower.solve(end));
        const double change = end.squaredNorm() / end.dot(rate) * (end.norm() / region.radius - 1);
        multiplier += change;
        // The end moves by -change * rate, to within the square of that.
        if (std::abs(change) * rate.norm() < std::sqrt(region.accuracy) * region.radius)
            return Step{region.radius * (end - change * rate).normalized() - region.position, multiplier};
    }
    return std::nullopt;
}

// On the sphere, with no bounds.
Step sphere_step(const Vector& gradient, const Matrix& hessian, const Region& region) {
    if (region.radius == 0) return {-region.position, 0};
    Vector pull = hessian * region.position - gradient;
    if (const auto step = secular_step(pull, hessian, region, region.multiplier)) return *step;

    const Eigen::Tridiagonalization<Matrix> reduced(hessian);
    Vector diagonal = reduced.diagonal(), beside = reduced.subDiagonal(), end(gradient.size());
    pull.applyOnTheLeft(reduced.matrixQ().transpose());
    const double multiplier =
        minimise_on_sphere({as_span(diagonal), as_span(beside)}, as_span(pull), region.radius, as_span(end));
    end.applyOnTheLeft(reduced.matrixQ());
    return {end - region.position, multiplier};
}

// Which bounded parameters are held at a bound, and the best step given that.
class ActiveSet {
  public:
    ActiveSet(const Vector& gradient, const Matrix& hessian, const Region& region)
        : gradient_(gradient), hessian_(hessian), region_(region), radial_(region.position.size()) {
        for (Index i = 0; i < region.lower.size(); ++i)
            sides_.push_back(region.lower[i] >= 0 ? lower : region.upper[i] <= 0 ? upper : neither);
        if (radial_ && region.on_sphere) return;
        radial_factors_.emplace(gradient.size(), 1).values() << hessian, gradient.transpose();
        if (radial_factors_->eliminate(radial_))
            remainder_ = remainder(*radial_factors_, radial_);
        else
            radial_factors_.reset();
    }

    Step solve() const {
        std::vector<Index> free;
        Step best{Vector::Zero(gradient_.size()), 0};
        for (Index i = 0; i < std::ssize(sides_); ++i) {
            if (sides_[i] == neither)
                free.push_back(radial_ + i);
            else
                best.step[radial_ + i] = sides_[i] == lower ? region_.lower[i] : region_.upper[i];
        }
        if (radial_factors_) solve_in_ball(free, best);
        if (!radial_factors_ || (region_.position + best.step.head(radial_)).norm() > region_.radius)
            solve_on_sphere(free, best);
        return best;
    }

    // The parameters that the step carries out of bounds and, if asked, those held against their will.
    std::vector<Index> misplaced(const Vector& step, bool release) const {
        std::vector<Index> found;
        for (Index i = 0; i < std::ssize(sides_); ++i) {
            const Index at = radial_ + i;
            if (sides_[i] == neither) {
                if (step[at] < region_.lower[i] || step[at] > region_.upper[i]) found.push_back(i);
            } else if (release && region_.lower[i] < region_.upper[i]) {
                const double slope = gradient_[at] + hessian_.col(at).dot(step);
                if ((sides_[i] == lower ? -slope : slope) > 1e-12 * std::abs(gradient_[at]))
                    found.push_back(i);
            }
        }
        return found;
    }

    void flip(Index i, const Vector& step) {
        sides_[i] = sides_[i] != neither ? neither : step[radial_ + i] < region_.lower[i] ? lower : upper;
    }

  private:
    enum Side { lower, neither, upper };

    // The radial parameters are eliminated once, for every active set.
    void solve_in_ball(std::vector<Index> free, Step& best) const {
        const auto& [hessian, gradient] = remainder_;
        auto others = best.step.tail(gradient.size());
        const Vector pull = gradient + hessian * others;
        for (Index& i : free) i -= radial_;
        others(Indices(free)) = newton_step(pull(Indices(free)), hessian(Indices(free), Indices(free)));
        best.step.head(radial_) = substituted(*radial_factors_, others);
    }

    // The others are eliminated.
    void solve_on_sphere(Indices free, Step& best) const {
        std::vector<Index> order(free.begin(), free.end());
        for (Index i = 0; i < radial_; ++i) order.push_back(i);
        const Indices moving = order;
        best.step(moving).setZero();
        const Vector pull =
            gradient_ + hessian_.rightCols(std::ssize(sides_)) * best.step.tail(sides_.size());
        const Factors factors =
            eliminated(hessian_(moving, moving), pull(moving).transpose(), std::ssize(free));
        const auto [hessian, gradient] = remainder(factors, std::ssize(free));
        const Step radial = std::isinf(region_.radius) ? Step{newton_step(gradient, hessian), 0}
                                                       : sphere_step(gradient, hessian, region_);
        best.step(free) = substituted(factors, radial.step);
        best.step.head(radial_) = radial.step;
        best.multiplier = radial.multiplier;
    }

    const Vector& gradient_;
    const Matrix& hessian_;
    const Region& region_;
    Index radial_;
    std::vector<Side> sides_;
    std::optional<Factors> radial_factors_;
    std::pair<Matrix, Vector> remainder_;
};

}  // namespace

// Block principal pivoting (Judice and Pires): flip every misplaced parameter while that helps, and
// otherwise one at a time. A problem that is not convex could cycle, so in the end none is released.
Step best_step(const Vector& gradient, const Matrix& hessian, const Region& region) {
    constexpr int tries = 3, rounds_with_release = 200;
    ActiveSet set(gradient, hessian, region);
    auto fewest = static_cast<std::size_t>(gradient.size()) + 1;
    for (int round = 0, patience = tries;; ++round) {
        Step best = set.solve();
        auto misplaced = set.misplaced(best.step, round < rounds_with_release);
        if (misplaced.empty()) return best;
        patience = misplaced.size() < fewest ? tries : patience - 1;
        fewest = std::min(fewest, misplaced.size());
        if (patience < 0) misplaced = {misplaced.back()};
        for (const Index i : misplaced) set.flip(i, best.step);
    }
}

Vector variances(const Matrix& hessian, Indices kept) {
    return inverse_root(hessian(kept, kept)).rowwise().squaredNorm();
}

void covariance_root(std::span<const double> hessian, std::size_t size, std::span<double> root) {
    const auto side = static_cast<Index>(size);
    as_square(root, side) = inverse_root(Matrix::Map(hessian.data(), side, side)).transpose();
}

double best_step(std::span<const double> gradient, std::span<const double> hessian, const PlainRegion& region,
                 std::span<double> step) {
    const Index size = std::ssize(gradient);
    const Step best = best_step(as_vector(gradient), Matrix::Map(hessian.data(), size, size),
                                Region{as_vector(region.position), region.radius, region.on_sphere,
                                       as_vector(region.lower), as_vector(region.upper)});
    as_vector(step) = best.step;
    return best.multiplier;
}

}  // namespace facefold::fitting

#include "fitting/secular.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

namespace facefold::fitting {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

double dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double length(std::span<const double> a) { return std::sqrt(dot(a, a)); }

void rescale(std::span<double> a, double to) {
    const double factor = to / length(a);
    for (double& value : a) value *= factor;
}

// The LDL' factors of A + shift I.
class TridiagonalFactors {
  public:
    explicit TridiagonalFactors(Tridiagonal matrix) : matrix_(matrix), reciprocals_(matrix.diagonal.size()) {}

    // False unless the shifted matrix is positive definite.
    bool factorise(double shift) {
        for (std::size_t i = 0; i < reciprocals_.size(); ++i) {
            double pivot = matrix_.diagonal[i] + shift;
            if (i) pivot -= matrix_.beside[i - 1] * matrix_.beside[i - 1] * reciprocals_[i - 1];
            if (!(pivot > 0)) return false;
            reciprocals_[i] = 1 / pivot;
        }
        return true;
    }

    // The two spans may be the same.
    void solve(std::span<const double> right, std::span<double> y) const {
        y[0] = right[0];
        for (std::size_t i = 1; i < y.size(); ++i)
            y[i] = right[i] - matrix_.beside[i - 1] * reciprocals_[i - 1] * y[i - 1];
        y.back() *= reciprocals_.back();
        for (std::size_t i = y.size() - 1; i--;)
            y[i] = y[i] * reciprocals_[i] - matrix_.beside[i] * reciprocals_[i] * y[i + 1];
    }

  private:
    Tridiagonal matrix_;
    std::vector<double> reciprocals_;
};

// No eigenvalue is larger than this in size (Gershgorin).
double spectral_bound(Tridiagonal matrix) {
    double diagonal = 0, beside = 0;
    for (double value : matrix.diagonal) diagonal = std::max(diagonal, std::abs(value));
    for (double value : matrix.beside) beside = std::max(beside, std::abs(value));
    return diagonal + 2 * beside;
}

// The hard case: the pull has (almost) no part along the lowest eigenvector, so y falls short for every
// shift, and that eigenvector makes up the length. The factors are then singular along it to within
// rounding, so inverse iteration finds it at once.
void lengthen_along_lowest(const TridiagonalFactors& factors, double radius, std::span<double> y) {
    // Any start will do that follows no pattern.
    std::vector<double> lowest(y.size());
    for (std::size_t i = 0; i < y.size(); ++i) lowest[i] = std::sin(1.0 + static_cast<double>(i * i));
    for (int round = 0; round < 3; ++round) {
        factors.solve(lowest, lowest);
        rescale(lowest, 1);
    }
    const double along = dot(y, lowest), missing = radius * radius - dot(y, y);
    const double amount = missing / (along + std::copysign(std::sqrt(along * along + missing), along));
    for (std::size_t i = 0; i < y.size(); ++i) y[i] += amount * lowest[i];
}

}  // namespace

double minimise_on_sphere(Tridiagonal matrix, std::span<const double> pull, double radius,
                          std::span<double> y) {
    // "Definite, and y no longer than the radius" holds for every shift above the multiplier and none
    // below, in the hard case too. A trial costs only O(n), so bisection is both sure and quick.
    TridiagonalFactors factors(matrix);
    const double reach = spectral_bound(matrix) + length(pull) / radius;
    double high = reach > 0 ? 2 * reach : 1, low = -high;
    const double resolution = high * epsilon * 1e-3;
    while (high - low > std::max(resolution, 2 * epsilon * std::abs(high))) {
        const double middle = (low + high) / 2;
        const bool definite = factors.factorise(middle);
        if (definite) factors.solve(pull, y);
        if (definite && length(y) <= radius)
            high = middle;
        else
            low = middle;
    }
    factors.factorise(high);
    factors.solve(pull, y);
    if (length(y) < radius * (1 - 1e-10)) lengthen_along_lowest(factors, radius, y);
    rescale(y, radius);
    return high;
}

}  // namespace facefold::fitting

// The trust-region problem for a symmetric tridiagonal matrix, definite or not.
#pragma once

#include <span>

namespace facefold::fitting {

struct Tridiagonal {
    std::span<const double> diagonal;
    std::span<const double> beside;  // one shorter
};

// Writes the global minimum of y'Ay / 2 - pull'y on the sphere |y| = radius, and returns the
// multiplier m, for which (A + m I) y = pull and A + m I is positive semi-definite.
double minimise_on_sphere(Tridiagonal matrix, std::span<const double> pull, double radius,
                          std::span<double> y);

}  // namespace facefold::fitting

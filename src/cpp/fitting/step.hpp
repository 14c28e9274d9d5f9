// The minimum of a quadratic in a ball or on a sphere, with bounds on the other unknowns.
#pragma once

#include <span>

namespace facefold::fitting {

// The first position.size() unknowns must end within the radius of the origin, or at just that
// distance; the radius may be infinite. Each of the others steps from lower to upper.
struct Region {
    std::span<const double> position;
    double radius;
    bool on_sphere;
    std::span<const double> lower;
    std::span<const double> upper;
};

// Writes the step that minimises gradient'step + step'curvature step / 2, and which unknowns end off
// their bounds. Returns the radius's multiplier. Throws std::domain_error unless the curvature is
// semi-definite in the unknowns that no radius holds.
double best_step(std::span<const double> gradient, std::span<const double> curvature, const Region& region,
                 std::span<double> step, std::span<bool> free);

// The inverse of a semi-definite matrix's free rows and columns, with zeros in the others.
void invert(std::span<const double> matrix, std::span<const bool> free, std::span<double> inverse);

}  // namespace facefold::fitting

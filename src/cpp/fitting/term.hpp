// A cost term: one observation's sum of squared residuals, as a function of a shape and its pose.
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "fitting/pose.hpp"

namespace facefold::fitting {

// Derivatives are by each weight, and then by a step in the pose.
struct Parameters {
    std::vector<double> weights;  // the identity, then the expression
    Pose pose;
    // The fit will move on from here. So five digits are enough, and a gradient is likely to be asked for.
    bool provisional = false;

    bool operator==(const Parameters&) const = default;
};

// When a stage asks its term for the Gauss-Newton Hessian. In between, BFGS updates correct it.
enum class Renewal { never, at_start, every_step };

// One row of a term's schedule. facefold/targets/protocol.py describes the fields.
struct Stage {
    int rounds = 1;
    int steps = 1;
    double tolerance = 0;
    Renewal hessian = Renewal::at_start;
    double independent = std::numeric_limits<double>::infinity();
    double discount = 0;
    double kernel_scale = std::numeric_limits<double>::infinity();
    int detail = 0;
};

// The cost at origin + first * a + second * b, as a function of `first` and `second`.
using CostInPlane = std::function<double(double first, double second)>;

// A term serves one fit, on one thread at a time.
class Term {
  public:
    Term(const Motion& how, std::size_t weights) : motion(how), weight_count(weights) {}
    virtual ~Term() = default;

    // Renews correspondences and robust weights, and says whether the cost has changed. The cost stays
    // fixed between calls, and the first comes before any other method.
    virtual bool update(const Parameters&, const Stage&) { return false; }
    // The number of scalar residuals; with robust weights, their sum.
    virtual double count() const = 0;

    // Infinite where the parameters make no sense.
    virtual double cost(const Parameters& at) = 0;
    // Returns the cost.
    virtual double gradient(const Parameters& at, std::span<double> gradient) = 0;
    // Symmetric and positive semi-definite.
    virtual void hessian(const Parameters& at, std::span<double> hessian) = 0;
    // A kinked term may replace its last Hessian by one that is truer to what the data say.
    virtual void posterior_hessian(const Parameters&, std::span<double>) {}

    // A factor on the cost of its blendshapes.
    virtual double expression_prior() const { return 1; }
    virtual double design_effect(const Parameters&) { return 1; }
    // The size of the error at each vertex or point, or NaN where there is nothing to compare.
    virtual std::vector<double> errors(const Parameters&) { return {}; }

    // For the published solver. A term may know a quicker way than these, which call `cost`.
    virtual CostInPlane in_plane(const Parameters& origin, std::span<const double> a,
                                 std::span<const double> b);
    virtual void differences(const Parameters& at, double step, std::span<double> gradient);

    const Motion motion;
    const std::size_t weight_count;
};

}  // namespace facefold::fitting

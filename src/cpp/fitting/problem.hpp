// Minus the log posterior: each term's cost over twice its noise variance, and the prior.
//
// The parameters are the identity, then each observation's expression or one for all, then each pose's step.
#pragma once

#include "fitting/fit.hpp"
#include "fitting/step.hpp"

namespace facefold::fitting {

// An observation, and what the fit has learnt about it.
struct Part : Observation {
    Parameters at;
    const Stage* stage = nullptr;
    Index first_expression = 0, first_pose = 0;

    Quadratic model;      // of the term's own cost; the cost is always that at `at`
    Matrix gauss_newton;  // the Hessian as the term last gave it
    bool has_gradient = false, wants_hessian = true;
    Vector step;  // since the last gradient, if the cost has stayed the same

    double noise_level = 1, design_effect = 1, redundancy = 1;
    double counted_at = 0;  // the noise level when the determined weights were last counted

    Index size() const { return std::ssize(at.weights) + pose_size; }
    // What turns the term's cost into minus its log likelihood.
    double precision() const { return weight / (2 * noise_level * noise_level * redundancy); }
};

class Problem {
  public:
    Problem(std::vector<Observation> observations, const Prior& prior);

    // For the schedule. An observation with fewer stages than another waits in its first.
    std::size_t stage_count() const;
    void begin_stage(std::size_t number);
    int rounds() const;
    int steps_per_round() const;
    // Makes the parameters final, and their costs exact.
    void settle();
    // Renews the correspondences and the noise levels: the only way in which the cost changes.
    void update();

    // For the solver.
    const Quadratic& linearise();
    Region region() const;
    // A decrease that is not worth going on for.
    double tolerance() const;
    // The cost after a step, which `accept` then takes. The solver says whether it is its last.
    double try_step(const Vector& step, bool is_last);
    void accept();

    const std::vector<Part>& parts() const { return parts_; }
    Index identity_size() const { return identity_; }
    void hold_identity(bool held) { holds_identity_ = held; }
    void set_identity(std::span<const double> identity);
    Summary summary();

    int evaluations = 0, gradients = 0;
    double multiplier = 0;  // of the radius, in the last step

  private:
    struct Trial {
        Vector step, weights;
        std::vector<Parameters> parameters;
        std::vector<double> costs;
    };
    struct Progress {
        std::vector<double> mean_costs;  // for one residual, since a stage may use only some
        int stage, gradients;
    };

    std::array<std::array<Index, 3>, 3> segments(const Part& part) const;
    Vector own_values(const Part& part, const Vector& all) const;
    void differentiate();
    void estimate_noise_levels();
    double determined_weights() const;
    double prior_cost(const Vector& weights) const;
    void assemble(bool as_posterior);
    std::vector<Index> free_parameters() const;
    void record_progress();

    std::vector<Part> parts_;
    Prior prior_;
    Index identity_, expression_, size_;
    Vector weights_;     // the identity and every expression
    Vector restraints_;  // a factor on each weight's prior
    Quadratic total_;
    bool is_assembled_ = false, holds_identity_ = false, is_new_stage_ = true;
    double determined_ = 0;
    int stage_ = 0;
    Trial trial_;
    std::vector<Progress> history_;
};

}  // namespace facefold::fitting

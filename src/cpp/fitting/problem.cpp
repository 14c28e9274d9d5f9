#include "fitting/problem.hpp"

#include <utility>

#include "fitting/noise.hpp"

namespace facefold::fitting {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// A blendshape's weight w costs strength * log(1 + w / knee): steep at zero and flatter beyond. So most
// stay at zero and cannot explain identity away, while one that the data need is hardly held back.
constexpr double strength = 4, knee = 0.2;
// Half a standard deviation of the posterior, shared among all the parameters.
constexpr double least_tolerance = 0.125;
// Where residuals count for more than their design effect allows, blendshapes would take up what the model
// lacks: a long chin would open the mouth. Their prior is then stronger, by the excess to this power.
constexpr double restraint_power = 0.5;
// With this many residuals a parameter, counting those that the data determine hardly changes the noise.
constexpr double plenty = 3.5;

// The BFGS update, with Powell's damping so that the matrix stays semi-definite (Nocedal and Wright, 18.2).
void correct(Matrix& hessian, const Vector& step, Vector change) {
    constexpr double least_kept = 0.2;
    const Vector expected = hessian * step;
    const double predicted = step.dot(expected), found = step.dot(change);
    if (!(predicted > 0)) return;
    if (found < least_kept * predicted)
        change = expected + (1 - least_kept) * predicted / (predicted - found) * (change - expected);
    hessian.noalias() += change * (change / step.dot(change)).transpose();
    hessian.noalias() -= expected * (expected / predicted).transpose();
}

// Residuals that are small beside a given noise level may be as smooth as they like.
void measure_design_effect(Part& part) {
    part.design_effect = part.term->design_effect(part.at);
    if (!part.noise || part.design_effect == 1) return;
    const double share =
        part.term->cost(part.at) / (std::max(part.term->count(), 1.0) * *part.noise * *part.noise);
    part.design_effect = std::max(part.design_effect * std::min(share, 1.0), 1.0);
}

double free_pose_count(const Part& part) { return double(std::ranges::count(part.term->motion.free, true)); }

}  // namespace

Problem::Problem(std::vector<Observation> observations, const Prior& prior)
    : prior_(prior),
      identity_(static_cast<Index>(prior.identity_size)),
      expression_(std::ssize(observations.front().start.weights) - identity_) {
    const Index count = std::ssize(observations);
    weights_.resize(identity_ + expression_ * (prior.shared_expression ? 1 : count));
    restraints_.setOnes(weights_.size());
    size_ = weights_.size() + pose_size * count;
    parts_.resize(observations.size());
    for (Index number = count; number--;) {
        Part& part = parts_[number];
        static_cast<Observation&>(part) = std::move(observations[number]);
        part.first_expression = identity_ + (prior.shared_expression ? 0 : number * expression_);
        part.first_pose = weights_.size() + number * pose_size;
        weights_.head(identity_) = as_vector(part.start.weights).head(identity_);
        weights_.segment(part.first_expression, expression_) =
            as_vector(part.start.weights).tail(expression_);
    }
    for (Part& part : parts_) {
        part.at = part.start;
        part.at.provisional = true;
        as_vector(part.at.weights) = own_values(part, weights_);
    }
}

std::size_t Problem::stage_count() const {
    std::size_t most = 0;
    for (const Part& part : parts_) most = std::max(most, part.stages.size());
    return most;
}

void Problem::begin_stage(std::size_t number) {
    const std::size_t to_come = stage_count() - number;
    for (Part& part : parts_) {
        const Stage* stage = &part.stages[part.stages.size() - std::min(to_come, part.stages.size())];
        part.wants_hessian |= stage != part.stage && stage->hessian != Renewal::never;
        part.stage = stage;
    }
    stage_ = static_cast<int>(number), is_new_stage_ = true;
}

int Problem::rounds() const {
    int most = 1;
    for (const Part& part : parts_) most = std::max(most, part.stage->rounds);
    return most;
}

int Problem::steps_per_round() const {
    int least = std::numeric_limits<int>::max();
    for (const Part& part : parts_) least = std::min(least, part.stage->steps);
    return least;
}

void Problem::update() {
    for (Part& part : parts_) {
        const Stage& stage = *part.stage;
        const bool has_changed = part.term->update(part.at, stage);
        if (has_changed) part.has_gradient = false, part.step.resize(0);
        const bool is_due = is_new_stage_ || has_changed || stage.hessian == Renewal::every_step;
        if (is_due && (stage.discount > 0 || &stage == &part.stages.back())) measure_design_effect(part);
        // Under a given noise level the data count as the user says. On a sphere they count in full too, so
        // that solvers can be compared by the cost.
        const double discount =
            part.noise || prior_.on_sphere ? 1 : std::pow(part.design_effect, stage.discount);
        part.redundancy = std::max(discount, part.term->count() / stage.independent);
        const double excess = std::max(part.design_effect / part.redundancy, 1.0);
        // An observation that counts twice has two expressions to pay for.
        restraints_.segment(part.first_expression, expression_)
            .fill(
                (prior_.shared_expression ? 1 : part.weight) *
                (prior_.blendshapes ? part.term->expression_prior() * std::pow(excess, restraint_power) : 1));
    }
    differentiate();
    estimate_noise_levels();
    is_assembled_ = is_new_stage_ = false;
}

void Problem::settle() {
    for (Part& part : parts_)
        if (std::exchange(part.at.provisional, false)) part.model.cost = part.term->cost(part.at);
}

const Quadratic& Problem::linearise() {
    if (!is_assembled_) {
        differentiate();
        assemble(false);
        is_assembled_ = true;
    }
    return total_;
}

Region Problem::region() const {
    const Index radial = holds_identity_ ? 0 : identity_;
    Vector lower = Vector::Constant(size_, -infinity), upper = -lower;
    if (prior_.blendshapes) {
        const auto blendshapes = Eigen::seq(identity_, weights_.size() - 1);
        lower(blendshapes) = -weights_(blendshapes);
        upper(blendshapes) = 1 - weights_(blendshapes).array();
    }
    if (holds_identity_) lower.head(identity_) = upper.head(identity_).setZero();
    for (const Part& part : parts_)
        for (int i = 0; i < pose_size; ++i)
            if (!part.term->motion.free[i]) lower[part.first_pose + i] = upper[part.first_pose + i] = 0;
    return {weights_.head(radial),      prior_.radius, prior_.on_sphere, lower.tail(size_ - radial),
            upper.tail(size_ - radial), multiplier};
}

double Problem::tolerance() const {
    double total = 0;
    for (const Part& part : parts_)
        total += least_tolerance * part.weight * part.design_effect / part.redundancy +
                 part.stage->tolerance * part.precision() * std::abs(part.model.cost);
    return total;
}

double Problem::try_step(const Vector& step, bool is_last) {
    ++evaluations;
    trial_ = {step, weights_ + step.head(weights_.size()), {}, {}};
    auto blendshapes = trial_.weights.tail(prior_.blendshapes ? weights_.size() - identity_ : 0);
    blendshapes = blendshapes.cwiseMax(0).cwiseMin(1);
    double total = prior_cost(trial_.weights);
    for (const Part& part : parts_) {
        Parameters& at = trial_.parameters.emplace_back(part.at);
        as_vector(at.weights) = own_values(part, trial_.weights);
        at.provisional = !(is_last && stage_ + 1 == static_cast<int>(stage_count()));
        at.pose = moved(at.pose, part.term->motion.centre, as_span(step).subspan(part.first_pose, pose_size));
        const double cost = trial_.costs.emplace_back(part.term->cost(at));
        total += part.precision() * cost;
    }
    return total;
}

void Problem::accept() {
    weights_ = trial_.weights;
    for (std::size_t number = 0; number < parts_.size(); ++number) {
        Part& part = parts_[number];
        part.at = std::move(trial_.parameters[number]);
        part.model.cost = trial_.costs[number];
        part.step = own_values(part, trial_.step);
        part.has_gradient = false;
    }
    is_assembled_ = false;
}

void Problem::set_identity(std::span<const double> identity) {
    weights_.head(identity_).setZero().head(std::ssize(identity)) = as_vector(identity);
    for (Part& part : parts_) {
        as_vector(part.at.weights).head(identity_) = weights_.head(identity_);
        part.at.provisional = false;
        part.has_gradient = false, part.step.resize(0);
    }
    is_assembled_ = false;
}

Summary Problem::summary() {
    settle();
    record_progress();
    Summary summary{};
    summary.evaluations = evaluations, summary.gradients = gradients;
    for (Part& part : parts_) {
        Estimate& estimate = summary.estimates.emplace_back(
            Estimate{part.at, part.model.cost, part.noise.value_or(part.noise_level), {}});
        for (const auto [own, all, count] : segments(part))
            for (Index i = 0; i < count; ++i) estimate.columns.push_back(static_cast<int>(all + i));
        // The last step was too short to be worth a new gradient.
        if (!part.has_gradient && part.step.size()) part.model.gradient += part.model.hessian * part.step;
        part.has_gradient = true;
        if (part.gauss_newton.size()) part.term->posterior_hessian(part.at, as_span(part.gauss_newton));
    }
    for (const auto& [mean_costs, stage, gradients_by_then] : history_) {
        double& cost = summary.costs.emplace_back(0);
        for (std::size_t i = 0; i < parts_.size(); ++i)
            cost += parts_[i].weight * mean_costs[i] * std::max(parts_[i].term->count(), 1.0);
        summary.stages.push_back(stage);
        summary.gradients_by_then.push_back(gradients_by_then);
    }
    assemble(true);
    is_assembled_ = holds_identity_ = false;
    const std::vector<Index> free = free_parameters();
    summary.free.assign(free.begin(), free.end());
    summary.gradient.assign(total_.gradient.begin(), total_.gradient.end());
    summary.hessian.resize(free.size() * free.size());
    as_square(summary.hessian, std::ssize(free)) = total_.hessian(std::span(free), std::span(free));
    return summary;
}

// The identity, the expression and the pose: each one's place in the part and in the whole, and its length.
std::array<std::array<Index, 3>, 3> Problem::segments(const Part& part) const {
    return {{{0, 0, identity_},
             {identity_, part.first_expression, expression_},
             {identity_ + expression_, part.first_pose, pose_size}}};
}

// Of all the weights, or of all the parameters.
Vector Problem::own_values(const Part& part, const Vector& values) const {
    Vector found(identity_ + expression_ + (values.size() == size_ ? pose_size : 0));
    for (const auto [own, all, count] : segments(part))
        if (own < found.size()) found.segment(own, count) = values.segment(all, count);
    return found;
}

void Problem::differentiate() {
    bool is_new = false;
    for (Part& part : parts_) {
        Quadratic& model = part.model;
        if (!part.has_gradient) {
            Vector gradient(part.size());
            model.cost = part.term->gradient(part.at, as_span(gradient));
            part.wants_hessian |= part.stage->hessian == Renewal::every_step;
            if (part.step.size() && !part.wants_hessian)
                correct(model.hessian, part.step, gradient - model.gradient);
            model.gradient = std::move(gradient);
            part.has_gradient = is_new = true;
        }
        if (std::exchange(part.wants_hessian, false)) {
            model.hessian.resize(part.size(), part.size());
            part.term->hessian(part.at, as_span(model.hessian));
            if (part.kinked) part.gauss_newton = model.hessian;
        }
    }
    gradients += is_new;
    if (is_new) record_progress();
}

void Problem::estimate_noise_levels() {
    // Counting costs an inverse, and the count follows the noise only slowly.
    const auto has_moved = [](const Part& part) {
        return std::abs(std::log(part.noise_level / part.counted_at)) > 0.2;
    };
    if (total_.hessian.size() && std::ranges::any_of(parts_, has_moved)) {
        determined_ = determined_weights();
        for (Part& part : parts_) part.counted_at = part.noise_level;
    }
    double all_residuals = 0;
    for (const Part& part : parts_) all_residuals += part.term->count();
    for (Part& part : parts_) {
        // The observations share the work in proportion to their residuals.
        const double count = std::max(part.term->count(), 1.0);
        const double own = determined_ * count / std::max(all_residuals, 1.0);
        const double trace = part.model.hessian.diagonal().head(identity_).sum();
        const double estimate = estimate_noise(std::abs(part.model.cost), count - own - free_pose_count(part),
                                               std::sqrt(std::abs(trace) / (2 * count)));
        part.noise_level = std::max(part.noise.value_or(estimate), part.least_noise);
        if (!(part.noise_level > 0)) part.noise_level = 1;
    }
}

// MacKay's effective number of weights: those of which the data, not the prior, decided the last step.
double Problem::determined_weights() const {
    const auto has_plenty = [](const Part& part) {
        return part.noise || part.term->count() > plenty * double(part.size());
    };
    if (!std::isfinite(total_.hessian.trace())) return 0;
    const std::vector<Index> free = free_parameters();
    const Index weights = std::ranges::lower_bound(free, weights_.size()) - free.begin();
    if (std::ranges::all_of(parts_, has_plenty)) return double(weights);
    return double(weights) - variances(total_.hessian, free).head(weights).sum();
}

double Problem::prior_cost(const Vector& weights) const {
    const Index sparse = prior_.blendshapes ? weights.size() - identity_ : 0;
    const Index normal = weights.size() - sparse;
    double cost = weights.head(normal).cwiseAbs2().dot(restraints_.head(normal)) / 2;
    for (Index i = normal; i < weights.size(); ++i)
        if (weights[i] != 0) cost += strength * restraints_[i] * std::log1p(weights[i] / knee);
    return cost;
}

// As a posterior, residuals count only as far as they are independent, and curvature that was learnt by
// stepping over kinks is left out.
void Problem::assemble(bool as_posterior) {
    Quadratic& total = total_;
    total.cost = prior_cost(weights_);
    total.gradient.setZero(size_);
    if (parts_.size() > 1) total.hessian.setZero(size_, size_);
    total.gradient.head(weights_.size()) = weights_.cwiseProduct(restraints_);
    if (prior_.blendshapes) {
        const auto blendshapes = Eigen::seq(identity_, weights_.size() - 1);
        total.gradient(blendshapes) =
            strength * restraints_(blendshapes).array() / (knee + weights_(blendshapes).array());
    }
    for (const Part& part : parts_) {
        const double precision = part.precision() * (as_posterior ? part.redundancy / part.design_effect : 1);
        const Matrix& hessian = as_posterior && part.kinked ? part.gauss_newton : part.model.hessian;
        total.cost += precision * part.model.cost;
        if (parts_.size() == 1) {  // Its parameters are the whole's, so one pass will do.
            total.gradient += precision * part.model.gradient;
            total.hessian = precision * hessian;
            break;
        }
        for (const auto [own_row, row, rows] : segments(part)) {
            total.gradient.segment(row, rows) += precision * part.model.gradient.segment(own_row, rows);
            for (const auto [own_column, column, columns] : segments(part))
                total.hessian.block(row, column, rows, columns) +=
                    precision * hessian.block(own_row, own_column, rows, columns);
        }
    }
    // For the blendshapes' concave prior, any positive curvature gives a model that lies above it.
    total.hessian.diagonal().head(weights_.size()) +=
        prior_.blendshapes ? Vector::Ones(weights_.size()) : restraints_;
}

std::vector<Index> Problem::free_parameters() const {
    const Region allowed = region();
    const Index radial = allowed.position.size();
    std::vector<Index> free;
    for (Index i = 0; i < size_; ++i)
        if (i < radial || (allowed.lower[i - radial] < 0 && allowed.upper[i - radial] > 0)) free.push_back(i);
    return free;
}

void Problem::record_progress() {
    Progress& progress = history_.emplace_back(Progress{{}, stage_, gradients});
    for (const Part& part : parts_)
        progress.mean_costs.push_back(part.model.cost / std::max(part.term->count(), 1.0));
}

}  // namespace facefold::fitting

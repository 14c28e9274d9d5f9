#include <chrono>

#include "bindings/fitting_types.hpp"
#include "fitting/fit.hpp"
#include "fitting/gauss_newton.hpp"
#include "fitting/quadratic.hpp"
#include "registration/viewpoint.hpp"

namespace facefold::fitting_bindings {
namespace {

using namespace fitting;

template <typename T>
Basis<T> make_basis(const Array<T>& mean, const py::tuple& blocks) {
    const auto values = input(mean, {any_length, 3});
    std::vector<const T*> modes;
    for (std::size_t number = 0; number < blocks.size(); ++number) {
        const Array<T> block = item<T>(blocks, number);
        require_shape(block, {any_length, mean.shape(0), 3});
        for (py::ssize_t i = 0; i < block.shape(0); ++i) modes.push_back(block.data() + i * mean.size());
    }
    return {values, std::move(modes)};
}

template <typename T>
Array<T> decode(const Basis<T>& basis, const Doubles& weights) {
    const auto values = input(weights, {std::ssize(basis.modes())});
    Array<T> shape({basis.vertex_count(), std::size_t{3}});
    const auto rows = output(shape, {any_length, 3});
    without_gil([&] { basis.combine(basis.mean(), values, rows); });
    return shape;
}

template <typename T>
Array<T> sum_rows(const Array<T>& weights, const Array<T>& rows) {
    const auto factors = input(weights, {any_length}), values = input(rows, {weights.size(), any_length});
    Array<T> sum(rows.shape(1));
    without_gil([&, out = output(sum, {any_length})] { weighted_sum(factors, values, out); });
    return sum;
}

template <typename T>
Doubles pull_back(const Basis<T>& basis, const Array<T>& field) {
    const auto values = input(field, {std::ssize(basis.mean()) / 3, 3});
    std::vector<double> products(basis.size());
    without_gil([&] { basis.correlate(values, products); });
    return as_array(products);
}

template <typename T>
Array<T> gather(const Basis<T>& basis, const Integers& vertices) {
    const auto chosen = indices(vertices, {any_length}, basis.vertex_count());
    Array<T> rows({chosen.size(), std::size_t{3}, basis.size()});
    without_gil([&, first = rows.mutable_data()] { basis.gather(chosen, first, basis.size()); });
    return rows;
}

template <typename In, typename Out>
void pose_points(const Doubles& pose, const Array<In>& points, Array<Out>& posed) {
    const auto from = input(points, {any_length, 3});
    const auto to = output(posed, {points.shape(0), 3});
    without_gil([&, motion = pose_from(pose)] { apply_pose(motion, from, to); });
}

// Of these rows of a Jacobian, each times a factor.
Doubles hessian_of_rows(const Array<float>& jacobian, const Integers& rows, const Array<float>& factors) {
    const auto values = input(jacobian, {any_length, any_length});
    const auto chosen = indices(rows, {any_length}, jacobian.shape(0));
    const auto scales = input(factors, {rows.size()});
    const auto columns = static_cast<std::size_t>(jacobian.shape(1));
    const auto write = [&](std::size_t begin, std::size_t end, float* out) {
        for (std::size_t i = begin; i < end; ++i)
            for (const float value : values.subspan(chosen[i] * columns, columns)) *out++ = scales[i] * value;
    };
    Doubles hessian({columns, columns});
    const auto sums = output(hessian, {any_length, any_length});
    without_gil([&] { gauss_newton<float>(chosen.size(), columns, write, sums); });
    return hessian;
}

py::tuple step_in_region(const Doubles& gradient, const Doubles& hessian, const Doubles& position,
                         double radius, bool on_sphere, const Doubles& lower, const Doubles& upper) {
    const py::ssize_t size = gradient.size(), bounded = size - position.size();
    const PlainRegion region{input(position, {any_length}), radius, on_sphere, input(lower, {bounded}),
                             input(upper, {bounded})};
    std::vector<double> step(static_cast<std::size_t>(size));
    const double multiplier = best_step(input(gradient, {size}), input(hessian, {size, size}), region, step);
    return py::make_tuple(as_array(step), multiplier);
}

Doubles root_of_inverse(const Doubles& hessian) {
    const py::ssize_t side = hessian.shape(0);
    Doubles root({side, side});
    without_gil([from = input(hessian, {side, side}), to = output(root, {side, side}), side] {
        covariance_root(from, static_cast<std::size_t>(side), to);
    });
    return root;
}

Observation make_observation(std::shared_ptr<Term> term, const std::vector<StageTuple>& stages,
                             const Doubles& weights, const Doubles& pose, double weight,
                             std::optional<double> noise, double least_noise, bool kinked) {
    Parameters start = parameters_from(weights, pose, term->weight_count);
    return {std::move(term), stages_from(stages), std::move(start), weight, noise, least_noise, kinked};
}

// Lets Ctrl-C through. Taking the interpreter's lock can mean a wait, so it is done only now and then.
std::function<void()> signal_poll() {
    using Clock = std::chrono::steady_clock;
    return [last = Clock::now()]() mutable {
        if (Clock::now() - last < std::chrono::milliseconds(50)) return;
        const py::gil_scoped_acquire held;
        if (PyErr_CheckSignals()) throw py::error_already_set();
        last = Clock::now();
    };
}

// A fit, with what the bindings need to guard its arguments.
struct CheckedFit : Fit {
    CheckedFit(std::vector<Observation> observations, const Prior& prior)
        : Fit(std::move(observations), prior, signal_poll()), identity_size(prior.identity_size) {}

    std::span<const double> identity(const Doubles& values) const {
        require(std::cmp_less_equal(values.size(), identity_size) && is_started);
        return input(values, {any_length});
    }

    std::size_t identity_size;
    bool is_started = false;
};

std::unique_ptr<CheckedFit> make_fit(std::vector<Observation> observations, std::size_t identity_size,
                                     double radius, bool on_sphere, bool blendshapes,
                                     bool shared_expression) {
    require(!observations.empty());
    for (const Observation& each : observations)
        require(each.term->weight_count == observations[0].term->weight_count &&
                each.term->weight_count >= identity_size);
    return std::make_unique<CheckedFit>(
        std::move(observations), Prior{identity_size, radius, on_sphere, blendshapes, shared_expression});
}

const char* run(CheckedFit& fit, int most_steps, bool hold_identity) {
    constexpr std::array names{"converged", "stalled", "not finite", "out of steps"};
    const Stop stop = without_gil([&] { return fit.run(most_steps, hold_identity); });
    fit.is_started = true;
    return names[static_cast<std::size_t>(stop)];
}

py::dict summary(CheckedFit& fit) {
    using namespace py::literals;
    require(fit.is_started);
    const Summary found = without_gil([&] { return fit.summary(); });
    py::list estimates;
    for (const auto& [parameters, cost, noise, columns] : found.estimates)
        estimates.append(py::make_tuple(as_array(parameters.weights), as_array(parameters.pose), cost, noise,
                                        as_array(columns)));
    const py::ssize_t size = std::ssize(found.free);
    return py::dict(
        "estimates"_a = estimates, "steps"_a = found.steps, "evaluations"_a = found.evaluations,
        "gradients"_a = found.gradients, "costs"_a = as_array(found.costs),
        "stages"_a = as_array(found.stages), "gradients_by_then"_a = as_array(found.gradients_by_then),
        "gradient"_a = as_array(found.gradient), "hessian"_a = Doubles({size, size}, found.hessian.data()),
        "free"_a = as_array(found.free));
}

void bind_fit(py::module_& module) {
    py::class_<Observation>(module, "Observation", py::module_local()).def(py::init(&make_observation));
    py::class_<CheckedFit>(module, "Fit", py::module_local())
        .def(py::init(&make_fit))
        .def("run", &run, py::arg("most_steps"), py::arg("hold_identity") = false)
        .def("summary", &summary)
        .def("skip_to_end",
             [](CheckedFit& fit) { without_gil([&] { fit.skip_to_end(); }), fit.is_started = true; })
        .def("set_identity",
             [](CheckedFit& fit, const Doubles& values) { fit.set_identity(fit.identity(values)); })
        .def(
            "data_cost",
            [](CheckedFit& fit, bool plain) { return without_gil([&] { return fit.data_cost(plain); }); },
            py::arg("plain") = false)
        .def(
            "data_gradient",
            [](CheckedFit& fit, bool plain) {
                std::vector<double> gradient(fit.identity_size);
                const double cost = without_gil([&] { return fit.data_gradient(plain, gradient); });
                return py::make_tuple(cost, as_array(gradient));
            },
            py::arg("plain") = false)
        .def("data_differences",
             [](CheckedFit& fit, std::size_t count, double step) {
                 std::vector<double> gradient(std::min(count, fit.identity_size));
                 without_gil([&] { fit.data_differences(step, gradient); });
                 return as_array(gradient);
             })
        .def("line_search", [](CheckedFit& fit, const Doubles& from, const Doubles& towards) {
            return without_gil([&, a = fit.identity(from), b = input(towards, {from.size()})] {
                return fit.line_search(a, b);
            });
        });
}

template <typename T>
void bind_basis(py::module_& module, const char* name) {
    py::class_<Basis<T>>(module, name, py::module_local())
        .def(py::init(&make_basis<T>), exact("mean"), py::arg("blocks"), py::keep_alive<1, 2>(),
             py::keep_alive<1, 3>())
        .def("decode", &decode<T>)
        .def("pull_back", &pull_back<T>)
        .def("gather", &gather<T>);
    module.def("weighted_sum", sum_rows<T>, exact("weights"), exact("rows"));
    module.def("apply_pose", pose_points<T, float>, py::arg("pose"), exact("points"), exact("posed"));
    module.def("apply_pose", pose_points<T, double>, py::arg("pose"), exact("points"), exact("posed"));
}

}  // namespace

void bind(py::module_ module) {
    bind_basis<float>(module, "Basis32");
    bind_basis<double>(module, "Basis64");
    bind_fit(module);
    module.def("moved", [](const Doubles& pose, const Triple& centre, const Doubles& step) {
        return as_array(moved(pose_from(pose), centre, input(step, {pose_size})));
    });
    module.def("orthographic_pose",
               [](const Doubles& points, const Doubles& pixels, const Doubles& weights, const Triple& front) {
                   const py::ssize_t count = weights.size();
                   return as_array(orthographic_pose(input(points, {count, 3}), input(pixels, {count, 2}),
                                                     input(weights, {count}), front));
               });
    module.def("gauss_newton", hessian_of_rows);
    module.def("best_step", step_in_region);
    module.def("covariance_root", root_of_inverse);
}

}  // namespace facefold::fitting_bindings

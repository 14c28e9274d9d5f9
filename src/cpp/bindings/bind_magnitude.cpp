#include "bindings/arrays.hpp"
#include "support/magnitude.hpp"

namespace facefold::magnitude_bindings {
namespace {

template <typename Real>
bool is_within(const py::array& array) {
    return Array<Real>::check_(array) && reinterpret_cast<std::uintptr_t>(array.data()) % sizeof(Real) == 0 &&
           all_within(std::span(static_cast<const Real*>(array.data()), array.size()));
}

}  // namespace

void bind(py::module_ module) {
    module.attr("LIMIT") = max_magnitude;
    module.def("surely_within",
               [](const py::array& array) { return is_within<double>(array) || is_within<float>(array); });
}

}  // namespace facefold::magnitude_bindings

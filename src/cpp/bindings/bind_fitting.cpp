#include "bindings/arrays.hpp"

namespace facefold {

void bind_fitting(py::module_) {}

}  // namespace facefold

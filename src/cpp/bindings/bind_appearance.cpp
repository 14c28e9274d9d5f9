#include "bindings/arrays.hpp"

namespace facefold {

void bind_appearance(py::module_) {}

}  // namespace facefold

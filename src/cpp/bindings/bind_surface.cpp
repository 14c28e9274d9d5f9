#include "bindings/arrays.hpp"

namespace facefold {

void bind_surface(py::module_) {}

}  // namespace facefold

#include "bindings/arrays.hpp"

namespace facefold {

void bind_render(py::module_) {}

}  // namespace facefold

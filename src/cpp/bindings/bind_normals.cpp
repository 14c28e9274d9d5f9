#include "bindings/arrays.hpp"

namespace facefold {

void bind_normals(py::module_) {}

}  // namespace facefold

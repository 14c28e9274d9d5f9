#include "bindings/arrays.hpp"

namespace facefold {

void bind_warp(py::module_) {}

}  // namespace facefold

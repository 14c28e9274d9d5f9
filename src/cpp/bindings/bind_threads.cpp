#include <pybind11/pybind11.h>

#include "support/parallel.hpp"

namespace facefold::threads_bindings {

void bind(pybind11::module_ module) {
    module.def("get_count", &thread_count);
    module.def("set_count", &set_thread_count);
    module.def("forget_workers", &forget_workers);
}

}  // namespace facefold::threads_bindings

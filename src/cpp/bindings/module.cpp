#include <pybind11/pybind11.h>

// Each topic is a submodule, filled by bind_<topic>.cpp. Those files are compiled as one, so each has a
// namespace of its own.
#define FACEFOLD_FOR_EACH_TOPIC(DO) \
    DO(threads)                     \
    DO(magnitude)                   \
    DO(io)                          \
    DO(normals) DO(fitting) DO(terms) DO(surface) DO(warp) DO(appearance) DO(render) DO(layers) DO(nonrigid)

#define FACEFOLD_DECLARE(topic)              \
    namespace facefold::topic##_bindings {   \
        void bind(pybind11::module_ module); \
    }
FACEFOLD_FOR_EACH_TOPIC(FACEFOLD_DECLARE)

#define FACEFOLD_BIND(topic) facefold::topic##_bindings::bind(module.def_submodule(#topic));
static void bind_topics(pybind11::module_& module){FACEFOLD_FOR_EACH_TOPIC(FACEFOLD_BIND)}

// Every core holds all three entries, and Python calls the one that the core's file is named after.
PYBIND11_MODULE(baseline, module) {
    bind_topics(module);
}
PYBIND11_MODULE(avx2, module) { bind_topics(module); }
PYBIND11_MODULE(avx512, module) { bind_topics(module); }

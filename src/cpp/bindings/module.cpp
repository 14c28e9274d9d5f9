#include <pybind11/pybind11.h>

// The bindings are compiled as one file, so each topic's have a namespace of their own.
namespace facefold {
namespace threads_bindings {
void bind(pybind11::module_ module);
}
namespace normals_bindings {
void bind(pybind11::module_ module);
}
namespace fitting_bindings {
void bind(pybind11::module_ module);
}
namespace surface_bindings {
void bind(pybind11::module_ module);
}
namespace warp_bindings {
void bind(pybind11::module_ module);
}
namespace appearance_bindings {
void bind(pybind11::module_ module);
}
namespace render_bindings {
void bind(pybind11::module_ module);
}
namespace layers_bindings {
void bind(pybind11::module_ module);
}

static void bind_topics(pybind11::module_& module) {
    threads_bindings::bind(module.def_submodule("threads"));
    normals_bindings::bind(module.def_submodule("normals"));
    fitting_bindings::bind(module.def_submodule("fitting"));
    surface_bindings::bind(module.def_submodule("surface"));
    warp_bindings::bind(module.def_submodule("warp"));
    appearance_bindings::bind(module.def_submodule("appearance"));
    render_bindings::bind(module.def_submodule("render"));
    layers_bindings::bind(module.def_submodule("layers"));
}
}  // namespace facefold

// Every core holds all three entries, and Python calls the one that the core's file is named after.
PYBIND11_MODULE(baseline, module) { facefold::bind_topics(module); }
PYBIND11_MODULE(avx2, module) { facefold::bind_topics(module); }
PYBIND11_MODULE(avx512, module) { facefold::bind_topics(module); }

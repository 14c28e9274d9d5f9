#include <pybind11/pybind11.h>

namespace facefold {
void bind_threads(pybind11::module_ module);
void bind_normals(pybind11::module_ module);
void bind_fitting(pybind11::module_ module);
void bind_surface(pybind11::module_ module);
void bind_warp(pybind11::module_ module);
void bind_appearance(pybind11::module_ module);
void bind_render(pybind11::module_ module);
void bind_layers(pybind11::module_ module);
}  // namespace facefold

PYBIND11_MODULE(FACEFOLD_MODULE, module) {
    facefold::bind_threads(module.def_submodule("threads"));
    facefold::bind_normals(module.def_submodule("normals"));
    facefold::bind_fitting(module.def_submodule("fitting"));
    facefold::bind_surface(module.def_submodule("surface"));
    facefold::bind_warp(module.def_submodule("warp"));
    facefold::bind_appearance(module.def_submodule("appearance"));
    facefold::bind_render(module.def_submodule("render"));
    facefold::bind_layers(module.def_submodule("layers"));
}

// A module of its own, built for any processor, that says which cores this one can run.
#include <pybind11/pybind11.h>

#include <xsimd/xsimd.hpp>

PYBIND11_MODULE(cpu, module) {
    module.def("instruction_sets", [] {
        const auto has = xsimd::available_architectures();
        pybind11::list names;
        names.append("baseline");
        if (has.fma3_avx2) names.append("avx2");
        if (has.fma3_avx2 && has.avx512cd && has.avx512dq && has.avx512bw) names.append("avx512");
        return names;
    });
}

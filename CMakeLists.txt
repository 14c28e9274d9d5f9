cmake_minimum_required(VERSION 3.21)
project(facefold LANGUAGES CXX)

option(FACEFOLD_WERROR "Treat compiler warnings as errors" OFF)
option(FACEFOLD_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)
find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp PATH_SUFFIXES pythran REQUIRED)

include_directories(src/cpp)
include_directories(SYSTEM ${XSIMD_INCLUDE_DIR})
link_libraries(Eigen3::Eigen Threads::Threads)

if(MSVC)
  set(FLAGS_avx2 /arch:AVX2)
  set(FLAGS_avx512 /arch:AVX512)
else()
  set(FLAGS_avx2 -mavx2 -mfma -mbmi2)
  set(FLAGS_avx512 ${FLAGS_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
  # GCC 12 warns falsely inside its own AVX-512 headers.
  list(APPEND FLAGS_avx512 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno $<$<BOOL:${FACEFOLD_WERROR}>:-Werror>)
endif()
if(FACEFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND instruction_sets avx2 avx512)
endif()
set(FACEFOLD_INSTRUCTION_SETS ${instruction_sets} CACHE STRING "The instruction sets to build a core for")

file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/bindings/bind_*.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpp/*/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "/bindings/[^/]*$")

add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PRIVATE pybind11::module)

# One module an instruction set, all from one source. In a single binary the linker could hand
# an AVX copy of an inline function to a processor without AVX.
foreach(name IN LISTS FACEFOLD_INSTRUCTION_SETS)
  pybind11_add_module(${name} NO_EXTRAS ${kernel_sources} src/cpp/bindings/module.cpp)
  target_compile_options(${name} PRIVATE ${FLAGS_${name}})
  target_compile_definitions(${name} PRIVATE FACEFOLD_MODULE=${name})
  target_link_libraries(${name} PRIVATE bindings)
endforeach()
pybind11_add_module(cpu NO_EXTRAS src/cpp/bindings/cpu.cpp)

install(TARGETS cpu ${FACEFOLD_INSTRUCTION_SETS} DESTINATION facefold/_core)

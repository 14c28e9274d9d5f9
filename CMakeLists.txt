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
  add_compile_options(/bigobj)
else()
  set(FLAGS_avx2 -mavx2 -mfma -mbmi2)
  set(FLAGS_avx512 ${FLAGS_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)
  # GCC 12 warns falsely inside its own AVX-512 headers.
  list(APPEND FLAGS_avx512 -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set(LIGHT_OPTIMISATION $<$<NOT:$<CONFIG:Debug>>:-O1>)
  add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno $<$<BOOL:${FACEFOLD_WERROR}>:-Werror>)
endif()
if(FACEFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${LIGHT_OPTIMISATION} -g1)  # reports need only line numbers
  add_compile_definitions(FACEFOLD_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
endif()

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND instruction_sets avx2 avx512)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-psabi)  # on Arm, pages of notes on how GCC 9 passed vectors
endif()
set(FACEFOLD_INSTRUCTION_SETS ${instruction_sets} CACHE STRING "The instruction sets to build a core for")

file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/bindings/bind_*.cpp src/cpp/bindings/module.cpp)
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpp/*/*.cpp)
list(FILTER kernel_sources EXCLUDE REGEX "/bindings/[^/]*$")
# These gain nothing from vector instructions.
set(scalar_sources io/parsing.cpp io/formatting.cpp support/parallel.cpp support/buffer.cpp
  normals/half_edges.cpp normals/strips.cpp normals/patches.cpp)
list(TRANSFORM scalar_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/src/cpp/)
list(REMOVE_ITEM kernel_sources ${scalar_sources})

# What all the cores share is compiled once, for the baseline. The bindings are one unit, since
# pybind11 costs far more to compile than they do.
add_library(scalar OBJECT ${scalar_sources})
add_library(bindings OBJECT ${binding_sources})
set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(bindings PRIVATE ${LIGHT_OPTIMISATION})
target_link_libraries(bindings PRIVATE pybind11::module)
if(FACEFOLD_SANITIZE)  # instrumented, these two take minutes to optimise
  target_compile_options(bindings PRIVATE -Og)
  set_source_files_properties(src/cpp/raster/sampler.cpp PROPERTIES COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)
endif()

# One module an instruction set, all from one source. In a single binary the linker could hand
# an AVX copy of an inline function to a processor without AVX.
foreach(name IN LISTS FACEFOLD_INSTRUCTION_SETS)
  pybind11_add_module(${name} NO_EXTRAS ${kernel_sources})
  target_compile_options(${name} PRIVATE ${FLAGS_${name}})
  target_precompile_headers(${name} PRIVATE
    <algorithm> <functional> <memory> <span> <variant> <vector> <xsimd/xsimd.hpp> <Eigen/Dense>)
  target_link_libraries(${name} PRIVATE bindings scalar)
endforeach()
pybind11_add_module(cpu NO_EXTRAS src/cpp/bindings/cpu.cpp)
target_compile_options(cpu PRIVATE ${LIGHT_OPTIMISATION})

install(TARGETS cpu ${FACEFOLD_INSTRUCTION_SETS} DESTINATION facefold/_core)

if(SKBUILD)
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
    ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/src/cpp/write_notices.py ${CMAKE_BINARY_DIR}/notices
    ${XSIMD_INCLUDE_DIR}/xsimd/xsimd.hpp ${EIGEN3_INCLUDE_DIR}/Eigen/Core ${Eigen3_VERSION})
  install(DIRECTORY ${CMAKE_BINARY_DIR}/notices/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
endif()

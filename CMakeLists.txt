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
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)  # false in a unity build
  # With errno or traps to keep, GCC leaves loops that take roots or clip values scalar. No value changes.
  add_compile_options(-fno-math-errno -fno-trapping-math)
  add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${FACEFOLD_WERROR}>:-Werror>)
endif()
if(FACEFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # Each inlined copy of a function is instrumented again, which takes minutes. Reports need only lines.
  set(LIGHT_OPTIMISATION -Og)
  add_compile_options(-Og -g1)
  add_compile_definitions(FACEFOLD_SANITIZE XSIMD_INLINE_HPP XSIMD_INLINE=inline)
  add_link_options(-fsanitize=address,undefined)
endif()

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  list(APPEND instruction_sets avx2 avx512)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-psabi)  # on Arm, pages of notes on how GCC 9 passed vectors
endif()
set(FACEFOLD_INSTRUCTION_SETS ${instruction_sets} CACHE STRING "The instruction sets to build a core for")

# Each folder is compiled as one unit, since the libraries' templates cost more than our own code.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(scan_topics nonrigid registration surface)
set(topics ${scan_topics} appearance fitting layers normals raster support terms)

file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/bindings/bind_*.cpp src/cpp/bindings/module.cpp)
# These gain nothing from vector instructions.
set(scalar_sources io/parsing.cpp io/formatting.cpp support/parallel.cpp support/buffer.cpp
  normals/half_edges.cpp normals/strips.cpp normals/patches.cpp)
list(TRANSFORM scalar_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/src/cpp/)

# What all the cores share is compiled once, for the baseline.
add_library(scalar OBJECT ${scalar_sources})
add_library(bindings OBJECT ${binding_sources})
target_compile_options(bindings PRIVATE ${LIGHT_OPTIMISATION})
target_link_libraries(bindings PRIVATE pybind11::module)

# One module an instruction set, all from one source. In a single binary the linker could hand
# an AVX copy of an inline function to a processor without AVX.
foreach(name IN LISTS FACEFOLD_INSTRUCTION_SETS)
  pybind11_add_module(${name} NO_EXTRAS $<TARGET_OBJECTS:bindings> $<TARGET_OBJECTS:scalar>)
  foreach(topic IN LISTS topics)
    file(GLOB sources CONFIGURE_DEPENDS src/cpp/${topic}/*.cpp)
    list(REMOVE_ITEM sources ${scalar_sources})
    add_library(${name}_${topic} OBJECT ${sources})
    target_compile_options(${name}_${topic} PRIVATE ${FLAGS_${name}})
    target_link_libraries(${name} PRIVATE ${name}_${topic})
    if(FACEFOLD_SANITIZE AND topic IN_LIST scan_topics)  # or registering a scan takes minutes
      target_compile_options(${name}_${topic} PRIVATE -O1)
    endif()
  endforeach()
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

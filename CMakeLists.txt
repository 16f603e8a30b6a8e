cmake_minimum_required(VERSION 3.20)
project(nearkin LANGUAGES CXX)

option(NEARKIN_WERROR "Treat compiler warnings as errors" OFF)
option(NEARKIN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(Threads REQUIRED)

# The canonical distances allow no fused multiply-add. Nothing reads errno or floating-point traps,
# and saying so changes no value but lets loops vectorise.
add_library(settings INTERFACE)
target_compile_options(settings INTERFACE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wshadow
  $<$<BOOL:${NEARKIN_WERROR}>:-Werror>)
target_link_libraries(settings INTERFACE Threads::Threads)
if(NEARKIN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(settings INTERFACE ${sanitizers} -O1 -g1)
  target_link_options(settings INTERFACE ${sanitizers})
endif()

add_library(engine STATIC
  core/arena.cpp
  core/basis.cpp
  core/codes_build.cpp
  core/collector.cpp
  core/dataset.cpp
  core/distances/formulas.cpp
  core/distances/inverted.cpp
  core/distances/question.cpp
  core/distances/sparse.cpp
  core/duplicates.cpp
  core/engine.cpp
  core/levels.cpp
  core/metric.cpp
  core/query_order.cpp
  core/results.cpp
  core/split.cpp
  core/threads.cpp
  core/tree_build.cpp)
target_link_libraries(engine PUBLIC settings)

# The kernels, once for each instruction set. levels.cpp chooses among them at run time.
function(add_level name)
  string(TOUPPER ${name} upper)
  add_library(level_${name} OBJECT core/simd/kernels.cpp core/simd/distances.cpp)
  target_link_libraries(level_${name} PRIVATE settings)
  target_compile_definitions(level_${name} PRIVATE NEARKIN_LEVEL=${name} NEARKIN_${upper})
  target_compile_options(level_${name} PRIVATE ${ARGN})
  target_sources(engine PRIVATE $<TARGET_OBJECTS:level_${name}>)
  target_compile_definitions(engine PRIVATE NEARKIN_HAS_${upper})
endfunction()

add_level(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_level(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_level(neon)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  core/bindings.cpp core/distances/bindings.cpp)
target_link_libraries(_core PRIVATE engine)
install(TARGETS _core LIBRARY DESTINATION nearkin)

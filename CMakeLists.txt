cmake_minimum_required(VERSION 3.26)
project(nearkin LANGUAGES CXX)

option(NEARKIN_WERROR "Treat compiler warnings as errors" OFF)
option(NEARKIN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

# The kernels use the vector extensions of GCC and Clang. GCC for Windows spills AVX registers with
# aligned stores to a stack that it doesn't align, which crashes.
if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  message(FATAL_ERROR "On Windows, nearkin needs Clang for MinGW. `pip install .` fetches one.")
endif()
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "nearkin needs a 64-bit system and a 64-bit Python.")
endif()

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
target_include_directories(settings INTERFACE core)
target_link_libraries(settings INTERFACE Threads::Threads)
if(NEARKIN_SANITIZE)
  # UBSan's checks of pointers nearly double the build, and AddressSanitizer sees a bad one's use.
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
    -fno-sanitize=null,pointer-overflow,object-size,vptr)
  target_compile_options(settings INTERFACE ${sanitizers} -g1)
  target_link_options(settings INTERFACE ${sanitizers})
endif()

# Optimises a target less than the build type says, where that buys build time and costs no search.
function(optimise target usual sanitized)
  target_compile_options(${target} PRIVATE $<IF:$<BOOL:${NEARKIN_SANITIZE}>,${sanitized},${usual}>)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp)
set(kernels ${sources})
list(FILTER kernels INCLUDE REGEX "/core/simd/(kernels|[^/]+/[^/]+)\\.cpp$")
list(FILTER sources EXCLUDE REGEX "/core/bindings/[^/]+\\.cpp$")
list(REMOVE_ITEM sources ${kernels})

# These files are small, and as units of their own would spend their time on the standard headers.
add_library(engine STATIC ${sources})
set_target_properties(engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(engine PUBLIC settings)
optimise(engine -O3 -Og)

# The kernels, once for each instruction set. simd/levels.cpp chooses among them at run time.
# A level with a BASE compiles only its SOURCES, and calls the rest of that level's kernels.
function(add_level name optimisation)
  cmake_parse_arguments(PARSE_ARGV 2 level "" BASE SOURCES)
  if(NOT level_BASE)
    set(level_BASE ${name})
    set(level_SOURCES ${kernels})
  endif()
  string(TOUPPER ${name} upper)
  add_library(level_${name} OBJECT ${level_SOURCES})
  target_link_libraries(level_${name} PRIVATE settings)
  target_compile_definitions(level_${name} PRIVATE NEARKIN_LEVEL=${level_BASE} NEARKIN_${upper})
  target_compile_options(level_${name} PRIVATE ${level_UNPARSED_ARGUMENTS})
  optimise(level_${name} ${optimisation} -Og)
  target_sources(engine PRIVATE $<TARGET_OBJECTS:level_${name}>)
  target_compile_definitions(engine PRIVATE NEARKIN_HAS_${upper})
endfunction()

# The compiler is asked for its target, since a Mac may build for another processor than its own.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" NEARKIN_FOR_X86)
check_cxx_symbol_exists(__aarch64__ "" NEARKIN_FOR_ARM)

add_level(portable -O2)
if(NEARKIN_FOR_X86)
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_level(avx2 -O3 ${avx2})
  set(scan BASE avx2 SOURCES core/simd/scan/screens.cpp core/simd/graph/graph.cpp)
  add_level(avxvnni -O3 ${avx2} -mavxvnni ${scan})
  add_level(avx512 -O3 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vnni
    -mprefer-vector-width=256 ${NEARKIN_AVX512_FLAGS} ${scan})
elseif(NEARKIN_FOR_ARM)
  add_level(neon -O3)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS core/bindings/module.cpp)
target_link_libraries(_core PRIVATE engine)
optimise(_core -O1 -O0)

# nanobind names its library after the ABI, which is the stable one from Python 3.12 on.
get_target_property(nanobind _core LINK_LIBRARIES)
list(FILTER nanobind INCLUDE REGEX "^nanobind-")
set_target_properties(${nanobind} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
optimise(${nanobind} -O1 -O0)

install(TARGETS _core LIBRARY DESTINATION nearkin)

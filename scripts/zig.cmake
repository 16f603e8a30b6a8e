# A CMake toolchain of Clang and libc++, from the ziglang package of Python_EXECUTABLE. It builds for
# Windows unless ZIG_TARGET names another system.
set(ZIG_TARGET x86_64-windows-gnu CACHE STRING "The system to build for, as Zig names it")
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

if(NOT ZIG)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -X utf8 -c "import ziglang; print(ziglang.__path__[0])"
    ENCODING UTF-8 OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH ${folder} folder)
  find_program(ZIG zig PATHS ${folder} NO_DEFAULT_PATH REQUIRED)
endif()

# Without a target, Zig would use every instruction of the CPU that it runs on.
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET})
set(NEARKIN_AVX512_FLAGS -mevex512) # Unlike Clang itself, Zig leaves 512-bit registers off.
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY
  "<CMAKE_COMMAND> -E rm -f <TARGET>" "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# A trial link would first build a debugging copy of libc++, which takes minutes.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)

#!/usr/bin/env bash
# Runs the search tests on a core built with Clang and libc++. Called by `make clang`; needs Debian
# and root. Clang 16 is the oldest that nearkin supports, and the base of Apple's in Xcode 15.
set -euo pipefail

version=${CLANG:-16}
work=$PWD/build/clang-$version
python=$PWD/.venv/bin/python
export PATH="$PWD/.venv/bin:$PATH"

command -v "clang++-$version" >/dev/null && [ -d "/usr/lib/llvm-$version/include/c++" ] || {
  apt-get update -qq
  apt-get install -qq --no-install-recommends "clang-$version" "libc++-$version-dev" "libc++abi-$version-dev"
}

cmake -S . -B "$work/cmake" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DNEARKIN_WERROR=ON \
  -DCMAKE_CXX_COMPILER="clang++-$version" -DCMAKE_CXX_FLAGS=-stdlib=libc++ -DCMAKE_CXX_SCAN_FOR_MODULES=OFF \
  -DPython_EXECUTABLE="$python" -Dnanobind_DIR="$("$python" -m nanobind --cmake_dir)"
cmake --build "$work/cmake"
scripts/stage.sh "$work/cmake" "$work/site"

# Each thread gets a stack of this size, which is all that macOS gives one.
ulimit -s 512
# -S keeps the editable install's import hook out of the way.
PYTHONPATH="$work/site:$("$python" -c 'import sys; print(*sys.path[1:], sep=":")')" \
  "$python" -S -m pytest -q -p no:cacheprovider "${@:-tests/search}"

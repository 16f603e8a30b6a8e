#!/usr/bin/env bash
# Cross-builds the core for Windows, and runs the tests on it with a Windows Python under Wine.
# Called by `make windows`. Arguments go to pytest.
set -euo pipefail
. scripts/wine.sh

python -m pip install --quiet uv cmake ninja nanobind "$(grep -o 'ziglang==[0-9.]*' pyproject.toml)"
# Unlike pip, uv follows the dependencies that packages have only on Windows.
uv pip install --quiet --target "$work/python/Lib/site-packages" --python-platform windows \
  --python "$work/tools/bin/python" --only-binary :all: --requirements pyproject.toml --extra test

cmake -S . -B "$work/cmake" -G Ninja --log-level=WARNING --toolchain scripts/zig.cmake \
  -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_BUILD_TYPE=Release -DNEARKIN_WERROR=ON \
  -DSKBUILD_SABI_COMPONENT=Development.SABIModule -DPython_EXECUTABLE="$work/tools/bin/python" \
  -DPython_INCLUDE_DIR="$work/python/include" -DPython_LIBRARY="$work/python/libs/python313.lib" \
  -DPython_SABI_LIBRARY="$work/python/libs/python3.lib" -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
cmake --build "$work/cmake"
scripts/stage.sh "$work/cmake" "$work/python/Lib/site-packages" _core.pyd
wine "$work/python/python.exe" -m pytest -q -p no:cacheprovider "${@:-tests}"

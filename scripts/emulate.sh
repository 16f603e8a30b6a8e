#!/usr/bin/env bash
# Runs the core's tests under qemu-user on what this machine lacks: the other of x86-64 and Arm, and
# an x86 CPU without AVX2. Called by `make emulate`. It needs Debian, root, and .venv made from the
# Python version that Debian ships.
set -euo pipefail
export PATH="$PWD/.venv/bin:$PATH"

if [ "$(uname -m)" = x86_64 ]; then other=aarch64 debian=arm64; else other=x86_64 debian=amd64; fi
apt-get update -qq
apt-get install -qq --no-install-recommends qemu-user mmdebstrap "g++-${other/_/-}-linux-gnu"

work=$PWD/build/$other
mkdir -p "$work"
if [ ! -d "$work/root" ]; then
  mmdebstrap --quiet --variant=extract --architectures=$debian --include=python3,libstdc++6 \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$work/root"
  pip install --quiet --target "$work/site" --only-binary=:all: \
    --platform "manylinux_2_28_$other" numpy scipy pytest mpmath
fi

cmake -S . -B "$work/cmake" -G Ninja -DCMAKE_BUILD_TYPE=Release -DNEARKIN_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=$other \
  -DCMAKE_CXX_COMPILER=$other-linux-gnu-g++ -DPython_EXECUTABLE="$(command -v python)" \
  -DPython_INCLUDE_DIR="$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
  -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
cmake --build "$work/cmake"
scripts/stage.sh "$work/cmake" "$work/site"

export NEARKIN_SEEDS=${NEARKIN_SEEDS:-0:120}  # emulation is slow
unset OPENBLAS_CORETYPE  # which would name kernels that the emulated CPU lacks
tests=(-m pytest -q -p no:cacheprovider tests/search/test_{engines,distances,changes,graph,learning_kernels}.py "$@")
foreign() {
  PYTHONPATH="$work/site" "qemu-$other" -L "$work/root" "$@" "$work/root/usr/bin/python3" "${tests[@]}"
}
foreign
if [ $other = x86_64 ]; then
  foreign -cpu Nehalem
else
  qemu-x86_64 -cpu Nehalem .venv/bin/python "${tests[@]}"
fi

#!/usr/bin/env bash
# Builds an sdist, and from it the manylinux wheels, into dist/. Called by `make wheel`; needs Linux
# and micromamba, which fetches Python and a GCC that links against glibc 2.17.
set -euo pipefail

machine=$(uname -m)
platform=linux-${machine/x86_64/64}
work=$PWD/build/wheel
fetch() { micromamba create --quiet --yes --channel conda-forge --prefix "$@"; }

if [ ! -x "$work/tools/bin/auditwheel" ]; then
  fetch "$work/tools" python=3.12 pip "gxx_impl_$platform=14" "sysroot_$platform=2.17"
  "$work/tools/bin/python" -m pip install --quiet build auditwheel patchelf abi3audit
fi
export PATH=$work/tools/bin:$PATH CXX=$machine-conda-linux-gnu-g++
# The C++ library of so old a system lacks what C++20 needs, so the module has a private copy.
export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL"

rm -rf dist "$work/built"
python -m build --sdist --outdir dist
# The wheel of 3.12 is on the stable ABI, and so serves every later Python too.
for version in 3.12 3.11; do
  [ -d "$work/$version" ] || fetch "$work/$version" "python=$version" pip
  "$work/$version/bin/python" -m pip wheel --no-deps --no-cache-dir --wheel-dir "$work/built" dist/*.tar.gz
done
auditwheel repair --plat "manylinux_2_17_$machine" --only-plat --wheel-dir dist "$work"/built/*.whl
abi3audit --strict --summary dist/*-abi3-*.whl
ls -l dist

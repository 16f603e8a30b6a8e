#!/usr/bin/env bash
# Installs nearkin as a user would, and runs the main job: from dist/ on the oldest and the newest
# Python with no compiler at hand, and from the git URL of this checkout's last commit. Called by
# `make check-install`; needs micromamba.
set -euo pipefail

work=$PWD/build/check-install
rm -rf "$work"

for python in ${PYTHONS:-python python=3.11}; do
  bin=$work/${python/=/-}/bin
  micromamba create --quiet --yes --prefix "${bin%/bin}" --channel conda-forge "$python" pip
  "$bin/python" --version
  if "$bin/python" -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then abi=abi3; else abi=cp311; fi
  PATH=$bin "$bin/python" -m pip install --quiet --no-compile --only-binary=:all: dist/*-$abi-manylinux*.whl
  PATH=$bin "$bin/python" scripts/main_job.py
done

python3 -m venv "$work/git"
"$work/git/bin/pip" install --quiet --no-compile "git+file://$PWD@$(git rev-parse HEAD)"
"$work/git/bin/python" scripts/main_job.py

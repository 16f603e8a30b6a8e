#!/usr/bin/env bash
# Runs the search tests on the core in build/sanitize. Called by `make sanitize`; needs GCC.
set -euo pipefail

scripts/stage.sh build/sanitize build/sanitized

export NEARKIN_SEEDS=${NEARKIN_SEEDS:-0:72} # `make test` runs five times as many.
packages=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
# -S keeps the editable install's import hook out of the way. Python itself is not instrumented, so
# the runtimes are preloaded, and what it leaves allocated at exit is no leak of ours.
PYTHONPATH="$PWD/build/sanitized:$packages" \
  LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
  .venv/bin/python -S -m pytest -q --capture=sys -p no:cacheprovider tests/search

#!/usr/bin/env bash
# Usage: stage.sh BUILD SITE [MODULE]
# Puts a fresh copy of the package in the folder SITE, with the core from the CMake folder BUILD.
# MODULE is the core's file name, and the default suits any Python on Linux.
set -euo pipefail

package=$2/nearkin
rm -rf "$package"
mkdir -p "$2"
cp -r src/nearkin "$package"
rm -f "$package"/*.so
cp "$1"/${3:-_core*.so} "$package/${3:-_core.so}"

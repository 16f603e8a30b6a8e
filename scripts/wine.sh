# shellcheck shell=bash
# Sets up a Windows Python under Wine, in build/windows, for the scripts that source this file.
# It needs Debian on x86-64, root and micromamba.
work=$PWD/build/windows
mkdir -p "$work"

# The wheels of NumPy and calamine need a newer Wine than Debian 12 has, so Wine comes from Debian 13
# and has a root folder of its own.
if [ ! -d "$work/root" ]; then
  apt-get update -qq
  apt-get install -qq --no-install-recommends mmdebstrap bubblewrap
  mmdebstrap --quiet --variant=essential --include=wine,wine64 trixie "$work/root"
fi
# Before Python 3.13, Dask on Windows has a clock of its own, which never settles under Wine.
[ -d "$work/python" ] ||
  micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge --platform win-64 python=3.13
[ -d "$work/tools" ] ||
  micromamba create --quiet --yes --prefix "$work/tools" --channel conda-forge python=3.13 pip
export PATH=$work/tools/bin:$PATH

# Python can't use a terminal that Wine has no console for, so it gets pipes.
wine() {
  : | bwrap --bind "$work/root" / --dev /dev --proc /proc --ro-bind /sys /sys --bind "$PWD" "$PWD" \
    --setenv WINEPREFIX "$work/prefix" --setenv WINEDEBUG -all --setenv LC_ALL C.UTF-8 \
    --setenv WINEDLLOVERRIDES 'ucrtbase=n,b;winedbg.exe,winewayland.drv,winex11.drv=' /usr/lib/wine/wine64 "$@" 2>&1 | cat
}

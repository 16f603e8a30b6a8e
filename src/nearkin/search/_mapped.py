"""Rows that stay in a file, and are read through a memory map."""

import mmap
import sys
from typing import Any


def mapping_of(rows: Any) -> mmap.mmap | None:
    while rows is not None and not isinstance(rows, mmap.mmap):
        rows = getattr(rows, "base", None)
    return rows


def release_pages(rows: Any) -> None:
    """Let go of what a pass over mapped rows has read. Queries read only a few, here and there."""
    if sys.platform != "win32" and (mapping := mapping_of(rows)) is not None:
        mapping.madvise(mmap.MADV_DONTNEED)
        mapping.madvise(mmap.MADV_RANDOM)

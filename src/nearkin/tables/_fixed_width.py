"""Text whose columns are told by position, so that cells may be blank or hold spaces."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from nearkin.tables._layout import Row, is_value

Span = tuple[int, int]


def find_spans(lines: list[str]) -> list[Span]:
    """Return the stretches between the positions that every line skips, if those are columns."""
    body = lines[min(len(lines) // 3, 10) :]  # Titles, and long names, may cross the gaps.
    body = body[: max(len(body) - 1, 2)]  # So may a footer.
    if len(body) < 2 or sum("  " in line for line in body) < len(body) / 2:
        return []
    used = np.zeros(max(map(len, body)) + 2, bool)
    for line in body:
        used[1 : len(line) + 1] |= np.array([not character.isspace() for character in line])
    edges = np.flatnonzero(np.diff(used)).tolist()
    spans: list[Span] = []
    for span in zip(edges[::2], edges[1::2], strict=True):
        if spans and _are_one_column(spans[-1], span, body):
            span = spans.pop()[0], span[1]
        spans.append(span)
    # The ragged ends of the longest lines leave gaps too, but few lines reach those.
    common = sum(sum(bool(x[a:b].strip()) for x in body) > len(body) / 2 for a, b in spans)
    return spans if common >= max(2, len(spans) / 2) else []


def _are_one_column(left: Span, right: Span, lines: list[str]) -> bool:
    """Whether a gap is just the space between words that line up: New York, above Rome."""
    cells = [(line[slice(*left)], line[slice(*right)]) for line in lines]
    both = [(a, b) for a, b in cells if a.strip() and b.strip()]
    if right[0] - left[1] > 1 or not 0 < len(both) < sum(any(map(str.strip, c)) for c in cells):
        return False
    return all(
        " " not in a[-1] + b[0] and not is_value(a.strip()) and not is_value(b.strip())
        for a, b in both
    )


def cut(lines: Iterable[str], spans: list[Span]) -> Iterator[Row]:
    """Give each word to the nearest column. A line that doesn't respect them stays one cell."""
    starts = [start for start, _ in spans]
    middles = [(left[1] + right[0]) / 2 for left, right in pairwise(spans)]
    for number, line in enumerate(lines, 1):
        cells: list[list[str]] = [[] for _ in spans]
        for word in re.finditer(r"\S+", line):
            column = bisect_right(starts, word.end() - 1) - 1
            if column < 0 or spans[column][1] <= word.start():
                column = bisect_right(middles, word.end())
            elif column and word.start() < spans[column - 1][1]:
                cells = [[line]]
                break
            cells[column].append(word[0])
        # A sentence has a word in a gap, and no run of spaces.
        if "  " not in line.strip() and len(line.split()) > len(spans):
            gaps = (line[left[1] : right[0]] for left, right in pairwise(spans))
            cells = [[line]] if any(map(str.strip, gaps)) else cells
        yield number, [" ".join(words) for words in cells]

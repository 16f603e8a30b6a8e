"""An index's rows, as a few immutable segments whose answers merge exactly.

Added rows make a new segment, which joins its older neighbours when it grows near their size. So a
row is rebuilt into an engine a logarithmic number of times, and there are few segments to search.
Removed rows are masked until they are half of their segment. A change makes a new `Segments` and
leaves the old one whole for any query that is still using it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import is_sparse
from nearkin.search._collectors import COLLECTORS, Answer
from nearkin.search._input import Ids, Mask, Matrix
from nearkin.search._request import Request, Searcher

# A segment joins the one before it unless that is this many times larger.
_GROWTH = 4


class Segment(NamedTuple):
    rows: Matrix
    first: int  # the id of row 0
    listed_ids: Ids | None  # ascending; None if they just count up
    alive: Mask
    size: int  # of the living rows
    searcher: Searcher

    def ids_at(self, positions: Ids) -> Ids:
        if self.listed_ids is not None:
            return self.listed_ids[positions]
        return positions + self.first if self.first else positions

    def positions_of(self, ids: Ids) -> Ids:
        """Return where the living rows with these ids are, or -1."""
        listed = self.listed_ids
        near = ids - self.first if listed is None else np.searchsorted(listed, ids)
        near = np.clip(near, 0, self.rows.shape[0] - 1)
        held = self.ids_at(near) == ids
        return np.where(held if self.alive is None else held & self.alive[near], near, -1)

    def ids(self) -> Ids:
        """Return the ids of the living rows."""
        return self.ids_at(np.arange(self.size) if self.alive is None else self.alive.nonzero()[0])

    def living(self) -> tuple[Matrix, Ids]:
        return self.rows if self.alive is None else self.rows[self.alive], self.ids()

    def allowed(self, mask: Mask) -> tuple[Mask, int]:
        """Turn a mask of ids into one of this segment's living rows, and count them."""
        if mask is None:
            return self.alive, self.size
        if self.listed_ids is None:
            own = mask[self.first : self.first + self.rows.shape[0]]
        else:
            own = mask[self.listed_ids]
        own = own if self.alive is None else own & self.alive
        return own, int(np.count_nonzero(own))


class Segments:
    def __init__(
        self,
        make_searcher: Callable[[Matrix, Ids | int], Searcher],
        no_rows: Matrix,
        parts: tuple[Segment, ...] = (),
        next_id: int = 0,
    ) -> None:
        self._make_searcher, self._no_rows, self._parts = make_searcher, no_rows, parts
        self._kept_rows: Matrix | None = None
        self.next_id = next_id
        self.size = sum(part.size for part in parts)
        # Where ids are just positions, a query of one row needn't pay for the merging.
        self.only = parts[0].searcher if len(parts) == 1 and self.size == next_id else None

    def _segment(self, rows: Matrix, ids: Ids | int) -> Segment:
        """Make a segment from its rows, and their ids or the first of a run."""
        size = rows.shape[0]
        first = ids if isinstance(ids, int) else int(ids[0])
        listed = None if isinstance(ids, int) or ids[-1] - first == size - 1 else ids
        return Segment(rows, first, listed, None, size, self._make_searcher(rows, ids))

    def _with(self, parts: list[Segment], next_id: int) -> "Segments":
        return Segments(self._make_searcher, self._no_rows, tuple(parts), next_id)

    def restored(self, rows: Matrix, ids: Ids | int, next_id: int) -> "Segments":
        return self._with([self._segment(rows, ids)] if rows.shape[0] else [], next_id)

    def added(self, rows: Matrix) -> "Segments":
        parts, next_id = list(self._parts), self.next_id + rows.shape[0]
        if next_id == self.next_id:
            return self
        pieces, size = [(rows, np.arange(self.next_id, next_id))], rows.shape[0]
        while parts and parts[-1].size < _GROWTH * size:
            size += parts[-1].size
            pieces.insert(0, parts.pop().living())
        return self._with([*parts, self._segment(*_joined(pieces))], next_id)

    def removed(self, ids: Ids) -> "Segments":
        """Return the segments without these ids, which are distinct and ascending."""
        parts, missing = [], np.ones(len(ids), bool)
        for part in self._parts:
            n_rows, positions = part.rows.shape[0], part.positions_of(ids)
            held = positions >= 0
            missing &= ~held
            if held.any():
                alive = np.ones(n_rows, bool) if part.alive is None else part.alive.copy()
                alive[positions[held]] = False
                part = part._replace(alive=alive, size=part.size - int(held.sum()))
            if part.size:
                parts.append(part if 2 * part.size > n_rows else self._segment(*part.living()))
        if missing.any():
            raise ValueError(
                f"The index has no row with id {ids[missing][0]}: it was never added, or has been "
                "removed. Nothing was removed."
            )
        return self._with(parts, self.next_id)

    def living(self) -> tuple[Matrix, Ids]:
        """Return all the rows and their ids, ascending. One whole segment is not copied."""
        if self._kept_rows is not None:
            return self._kept_rows, self.ids()
        pieces = [part.living() for part in self._parts]
        return _joined(pieces or [(self._no_rows, np.empty(0, np.int64))])

    def kept_rows(self) -> Matrix:
        """Return all the rows, and keep any copy that this takes until the next change."""
        if self._kept_rows is None:
            self._kept_rows = self.living()[0]
        return self._kept_rows

    def ids(self) -> Ids:
        return np.concatenate([np.empty(0, np.int64), *(part.ids() for part in self._parts)])

    def count_allowed(self, mask: Mask) -> int:
        return sum(size for _, _, size in self._open_to(mask))

    def _open_to(self, mask: Mask) -> Iterator[tuple[Segment, Mask, int]]:
        for part in self._parts:
            own, size = part.allowed(mask)
            if size:
                yield part, own, size

    def search(self, queries: Matrix, request: Request) -> Answer:
        """Answer as a searcher does, but with rows named by id, in the request too."""
        answers = []
        for part, mask, size in self._open_to(request.mask):
            excluded = None if request.excluded is None else part.positions_of(request.excluded)
            own = request._replace(k=min(request.k, size), mask=mask, excluded=excluded)
            answer = part.searcher(queries, own)
            answers.append((answer[0], *map(part.ids_at, answer[1:2]), *answer[2:]))
        if len(answers) == 1:
            return answers[0]
        return COLLECTORS[request.collector].merge(answers, queries.shape[0], request.k)


def _joined(pieces: list[tuple[Matrix, Ids]]) -> tuple[Matrix, Ids]:
    """Stack rows and ids. Mixed types widen to the widest, which changes no value."""
    if len(pieces) == 1:
        return pieces[0]
    rows, ids = zip(*pieces, strict=True)
    if not any(map(is_sparse, rows)):
        return np.concatenate(rows), np.concatenate(ids)
    from scipy.sparse import vstack

    return vstack(rows, format="csr"), np.concatenate(ids)

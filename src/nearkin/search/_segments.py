"""An index's rows, as a few immutable segments whose answers merge exactly.

Added rows make a new segment, which joins its older neighbours when it grows near their size. So a
row is rebuilt into an engine a logarithmic number of times, and there are few segments to search.
Removed rows are masked until they are half of their segment. A change makes a new `Segments` and
leaves the old one whole for any query that is still using it.

A segment's rows are in the order of their ids, so that an engine's ties, which go by position, go
by id. A segment that is mapped from a file is never joined or compacted, which would read it in.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.base._validation import is_sparse
from nearkin.search._collectors import COLLECTORS, Answer, padded
from nearkin.search._ids import NO_ID, ascends, unknown_id
from nearkin.search._input import MOST_GATHERED, STORED_TYPES, Ids, Mask, Matrix, take_rows
from nearkin.search._mapped import mapping_of
from nearkin.search._metrics import Metric
from nearkin.search._partition import search_in_parts
from nearkin.search._planner import TREES, Settings, planner_of
from nearkin.search._request import Request, Searcher, even_blocks

# A segment joins the one before it unless that is this many times larger.
_GROWTH = 4

# The rows that have some given ids are copied if they are at most this share of their segment.
# Otherwise its own searcher gets a mask, which has an entry for every row.
_MOST_GATHERED_SHARE = 1 / 64


class Segment(NamedTuple):
    rows: Matrix
    first: int  # the id of row 0
    listed_ids: Ids | None  # ascending; None if they just count up
    alive: Mask
    size: int  # of the living rows
    searcher: Searcher

    def is_mapped(self) -> bool:
        return mapping_of(self.rows) is not None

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

    def lowest_id(self) -> int:
        """Return that of the living rows, or any id below it that is not negative."""
        if self.alive is None or self.first >= 0:
            return self.first
        return int(self.ids_at(self.alive.argmax(0)))

    def pick(self, by_id: Any) -> Any:
        """Return each row's entry of an array that has one for the id of every living row."""
        if self.listed_ids is None and self.first >= 0:
            return by_id[self.first : self.first + self.rows.shape[0]]
        return by_id.take(self.ids_at(np.arange(self.rows.shape[0])), mode="clip")

    def allowed(self, mask: Mask) -> tuple[Mask, int]:
        """Turn a mask of ids into one of this segment's living rows, and count them."""
        if mask is None:
            return self.alive, self.size
        own = self.pick(mask) if self.alive is None else self.pick(mask) & self.alive
        return own, int(np.count_nonzero(own))


class Segments:
    def __init__(
        self,
        metric: Metric,
        settings: Settings,
        no_rows: Matrix,
        parts: tuple[Segment, ...] = (),
        next_id: int = 0,
    ) -> None:
        self._metric, self.settings, self._no_rows, self._parts = metric, settings, no_rows, parts
        self._kept_rows: Matrix | None = None
        self.next_id = next_id
        self.size = sum(part.size for part in parts)
        self.lowest_id = min((part.lowest_id() for part in parts), default=0)
        self.counts_up = self.size == next_id and self.lowest_id == 0  # the ids are 0, 1, 2, ...
        # Where ids are just positions, a query of one row needn't pay for the merging.
        is_whole = len(parts) == 1 and self.counts_up and parts[0].alive is None
        self.only = parts[0].searcher if is_whole else None

    def _segment(self, rows: Matrix, ids: Ids | int) -> Segment:
        """Make a segment from its rows, and their ascending ids or the first of a run."""
        size = rows.shape[0]
        first = ids if isinstance(ids, int) else int(ids[0])
        listed = None if isinstance(ids, int) or int(ids[-1]) - first == size - 1 else ids
        searcher = self._metric.searcher(rows, ids, self.settings)
        if self.settings.recall and (planner := planner_of(searcher)):
            planner.prepare(self.settings.recall)
        return Segment(rows, first, listed, None, size, searcher)

    def _with(self, parts: list[Segment], next_id: int) -> "Segments":
        return Segments(self._metric, self.settings, self._no_rows, tuple(parts), next_id)

    def _building(self, built: bool, recall: float | None = None) -> "Segments":
        """Return no rows, with the settings for the segments that are made from here on."""
        settings = self.settings._replace(built=built, recall=recall)
        return Segments(self._metric, settings, self._no_rows)

    def restored(self, rows: Matrix, ids: Ids | int, next_id: int) -> "Segments":
        return self._with([self._segment(rows, ids)] if rows.shape[0] else [], next_id)

    def built(self, recall: float | None = None) -> "Segments":
        """Return the same rows with their engines built, as those of later segments will be."""
        recall = recall or self.settings.recall
        empty, parts = self._building(True, recall), []
        for part in self._parts:
            ids = part.first if part.listed_ids is None else part.listed_ids
            before = planner_of(part.searcher)
            if not (self.settings.built or self.settings.algorithm in TREES):  # Trees start built.
                part = part._replace(searcher=self._metric.searcher(part.rows, ids, empty.settings))
            if before and (planner := planner_of(part.searcher)):
                planner.approximate = before.approximate  # It may have a graph already.
                if recall:
                    planner.prepare(recall)
            parts.append(part)
        return empty._with(parts, self.next_id)

    def edges(self, may_build: bool) -> Any:
        """Return the edges of a graph of all the living rows, if any segment has a graph.

        Where rows were added or removed, that takes a new graph.
        """
        planners = (planner_of(part.searcher) for part in self._parts)
        graphs = [each.approximate.graph for each in planners if each and each.approximate.is_built]
        if graphs and len(self._parts) == 1 and self._parts[0].alive is None:
            return graphs[0].edges()
        if not (graphs and may_build):
            return None
        whole = self._building(False).restored(self.living()[0], 0, self.size)
        whole.build_graph()
        return whole.edges(False)

    def build_graph(self, edges: Any = None) -> None:
        """Give the only segment its graph, from the edges that were saved if there are any."""
        if not (self._parts and (planner := planner_of(self._parts[0].searcher))):
            raise ValueError("it has a graph that its rows can't use.")
        planner.approximate.build(self.settings.n_jobs, edges)

    def added(self, rows: Matrix, ids: Ids) -> "Segments":
        """Return the segments with these rows, whose ids are distinct."""
        if not len(ids):
            return self
        parts = list(self._parts)
        for part in parts if int(ids.min()) < self.next_id else ():
            if len(held := ids[part.positions_of(ids) >= 0]):
                raise ValueError(
                    f"The index already has a row with id {held[0]}. To replace it, remove it "
                    "first. Nothing was added."
                )
        pieces, size = [(rows, ids)], len(ids)
        while parts and parts[-1].size < _GROWTH * size and not parts[-1].is_mapped():
            size += parts[-1].size
            pieces.insert(0, parts.pop().living())
        next_id = max(self.next_id, int(ids.max()) + 1)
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
                stays = 2 * part.size > n_rows or part.is_mapped()
                parts.append(part if stays else self._segment(*part.living()))
        if missing.any():
            raise ValueError(f"{unknown_id(ids[missing][0])} Nothing was removed.")
        return self._with(parts, self.next_id)

    def among(self, ids: Ids) -> "Segments":
        """Return only the rows that have one of these ids, which are distinct and ascending."""
        empty, parts = self._building(False), []
        for part in self._parts:
            n_rows, positions = part.rows.shape[0], part.positions_of(ids)
            if not len(positions := positions[positions >= 0]):
                continue
            share = min(_MOST_GATHERED_SHARE, MOST_GATHERED / (1 + part.rows.size))
            if len(positions) <= n_rows * share:
                parts.append(empty._segment(part.rows[positions], part.ids_at(positions)))
            else:
                alive = np.zeros(n_rows, bool)
                alive[positions] = True
                parts.append(part._replace(alive=alive, size=len(positions)))
        return empty._with(parts, self.next_id)

    def get(self, ids: Ids) -> Matrix:
        """Return a copy of the rows with these ids, in their order."""
        pieces, missing = [], np.ones(len(ids), bool)
        for part in self._parts:
            positions = part.positions_of(ids)
            if len(places := np.flatnonzero(positions >= 0)):
                missing[places] = False
                pieces.append((part.rows[positions[places]], places))
        if missing.any():
            raise ValueError(unknown_id(ids[missing][0]))
        return _joined(pieces)[0] if pieces else self._no_rows.copy()

    def living(self) -> tuple[Matrix, Ids]:
        """Return all the rows and their ids, ascending. One whole segment is not copied."""
        if self._kept_rows is not None:
            return self._kept_rows, self.ids()
        pieces = [part.living() for part in self._parts]
        return _joined(pieces or [(self._no_rows, np.empty(0, np.int64))])

    def to_save(self) -> tuple[Any, Ids]:
        """Return what `living` does, but dense rows in blocks, since they may not fit in memory."""
        from nearkin.base._archive import Blocks

        if self.only or not self._parts or any(is_sparse(part.rows) for part in self._parts):
            return self.living()
        ids, n_columns = self.ids(), self._no_rows.shape[1]
        blocks = (self.get(ids[block]) for block in even_blocks(len(ids), 8 * n_columns))
        dtype = _common_type([part.rows for part in self._parts])
        return Blocks((len(ids), n_columns), dtype, blocks), ids

    def kept_rows(self) -> Matrix:
        """Return all the rows, and keep any copy that this takes until the next change."""
        if self._kept_rows is None:
            self._kept_rows = self.living()[0]
        return self._kept_rows

    def ids(self) -> Ids:
        ids = np.concatenate([np.empty(0, np.int64), *(part.ids() for part in self._parts)])
        return ids if ascends(ids) else np.sort(ids, kind="stable")

    def count_allowed(self, mask: Mask) -> int:
        return sum(size for _, _, size in self._open_to(mask))

    def _open_to(self, mask: Mask) -> Iterator[tuple[Segment, Mask, int]]:
        for part in self._parts:
            own, size = part.allowed(mask)
            if size:
                yield part, own, size

    def _gathered(self, part: Segment, positions: Ids, is_mixed: bool) -> Searcher:
        algorithm = "direct" if is_mixed else self.settings.algorithm
        settings = self.settings._replace(algorithm=algorithm, built=False, recall=None)
        return self._metric.searcher(
            take_rows(part.rows, positions), part.ids_at(positions), settings
        )

    def search(self, queries: Matrix, request: Request) -> Answer:
        """Answer as a searcher does, but for any k, and with rows named by id throughout."""
        is_plain = request.mask is None and not (request.filter and request.is_selective())
        if self.only and is_plain and request.k <= self.size:
            return self.only(queries, request)
        answers = []
        for part, mask, size in self._open_to(request.mask):
            conditions = request.filter and request.filter.of_rows(part.pick, part.positions_of)
            own = request._replace(k=min(request.k, size), mask=mask, filter=conditions)
            if conditions and self._metric.gathers:
                gather = functools.partial(self._gathered, part)
                answer = search_in_parts(part.searcher, gather, part.rows, queries, own)
            else:
                answer = part.searcher(queries, own)
            if len(answer) > 1:
                ids = part.ids_at(answer[1])
                if request.may_pad():
                    ids[answer[1] < 0] = NO_ID
                answer = answer[0], ids, *answer[2:]
            answers.append(answer)
        if len(answers) > 1:
            answers = [COLLECTORS[request.collector].merge(answers, queries.shape[0], request.k)]
        return padded(answers[0], request.k) if answers else request.without_rows(queries.shape[0])


def _common_type(blocks: list[Matrix]) -> np.dtype[Any]:
    dtype = np.result_type(*{block.dtype for block in blocks})
    return dtype if dtype in STORED_TYPES else np.dtype(np.float32)  # for int8 with uint8


def _joined(pieces: list[tuple[Matrix, Ids]]) -> tuple[Matrix, Ids]:
    """Stack rows in the order of their ids. Mixed types widen, which changes no value."""
    rows, ids = pieces[0]
    if len(pieces) > 1:
        blocks, ids = [block for block, _ in pieces], np.concatenate([each for _, each in pieces])
        if any(map(is_sparse, blocks)):
            from scipy.sparse import vstack

            rows = vstack(blocks, format="csr")
        else:
            rows = np.concatenate(blocks, dtype=_common_type(blocks))
    if ascends(ids):
        return rows, ids
    order = np.argsort(ids, kind="stable")
    return rows[order], ids[order]

"""Correlation: by definition the cosine distance between centred rows."""

import nearkin._core as core
from nearkin.search._input import Doubles, Ids, Matrix, room_for
from nearkin.search._machine import thread_count
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Formula, Planner, Settings
from nearkin.search._request import Searcher, converting


class Correlation(Metric):
    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        centred = _centred(rows, thread_count(settings.n_jobs, 2 * rows.size))
        return converting(Planner(centred, Formula("cosine"), settings).search, _centred)


def _centred(rows: Matrix, threads: int = 1) -> Doubles:
    centred = room_for(*rows.shape)
    core.centre_rows(rows, centred, threads)
    return centred

"""What every metric is."""

from abc import ABC, abstractmethod
from typing import Any

from nearkin.search._input import Ids, Matrix, finite_rows
from nearkin.search._planner import Settings
from nearkin.search._request import Searcher


class Metric(ABC):
    """A distance with its parameters checked and frozen, for rows like X.

    ``name`` is the formula's name in the core, or the user's function.
    """

    sparse = False  # whether `check` and the searchers take sparse rows
    gathers = True  # whether a copy of some rows is quicker to search than all under a filter

    def __init__(self, name: Any, p: Any, params: dict[str, Any], X: Any) -> None:
        self.name, self.p, self.params = name, p, params
        self.prepare(X)

    def prepare(self, X: Any) -> None:  # noqa: B027
        """Check the parameters, and that the metric suits X."""

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        """Return new rows ("X" or "rows"), saved ones or queries ("Q") as searchers take them."""
        return finite_rows(X, name, copy, n_jobs)

    @abstractmethod
    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        """Return a searcher of at least one row, which it borrows. An int is the first id."""

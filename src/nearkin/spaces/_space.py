"""What every space offers."""

from typing import Any, Protocol

from nearkin.base._validation import Array
from nearkin.search import Index

Content = tuple[dict[str, Any], dict[str, Array]]  # What is saved: JSON, and arrays by name.


class Space(Protocol):
    """The way from a schema's floats to points, and the distance between those."""

    metric: str = "minkowski"
    p: float = 2.0
    unit: float = 1.0  # What an index's distances are multiplied by.

    def points(self, values: Array) -> Any:
        """Return a dense or sparse point for each row, which doesn't depend on the other rows."""

    def index(self, points: Any) -> Index:
        return Index(points, self.metric, self.p, copy=False)

"""What all plots share: axes, colours, and legends that show users' text as it is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes


def axes(ax: Axes | None, projection: str | None = None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only now: a caller with its own figure needs no backend.

    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


def colors(count: int) -> Any:
    """Return this many different colours, as rows of RGBA."""
    if count <= 10:
        return colormaps["tab10"](np.arange(count))
    return colormaps["turbo"](np.linspace(0, 1, count))


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """Add a legend in which ``$`` starts no formula and a leading ``_`` hides no entry."""
    texts = ax.legend(handles, [" "] * len(handles), fontsize="small", **options).get_texts()
    for text, label in zip(texts, labels, strict=True):
        text.set(text=str(label), parse_math=False)

"""A model's results for people to read: one self-contained HTML page, or text for a terminal.

`_layout` turns results into sentences and grids, as `_explanation` does for one prediction and
`_findings` for the top of the page. `_terminal`, `_page` and `_figures` then draw them.
"""

from nearkin.report._page import write_report
from nearkin.report._terminal import result_text

__all__ = ["write_report"]  # The other name is for the command line.

"""A model's results for people to read: a self-contained HTML page, a notebook's cell, or text.

`_layout` turns results into sentences and grids, as `_explanation` does for one prediction and
`_findings` for the top of a page. `_terminal`, `_notebook`, `_page` and `_figures` then draw them.
`_linkage` lays out the page of `link`.
"""

from nearkin.report._findings import Findings, Influence
from nearkin.report._linkage import write_linkage
from nearkin.report._notebook import result_html
from nearkin.report._page import write_evaluation, write_report
from nearkin.report._terminal import result_text

__all__ = ["write_report"]  # The other names are for nearkin's own packages.

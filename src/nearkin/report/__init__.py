"""A model's results for people to read: one self-contained HTML page, or text for a terminal.

`_layout` turns results into sentences and grids, which `_terminal` and `_page` then draw.
"""

from nearkin.report._page import write_report

__all__ = ["write_report"]

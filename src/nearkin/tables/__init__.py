"""Files and data frames to typed columns, and columns back to files.

A `Table` keeps its cells as they were typed. A `Column` reads them on request as numbers, dates
or categories; which of those it *is* is for the caller to decide.

Delimited text and workbooks become rows of strings, in which `_layout` finds the table among
titles, units and footers, and `_cleaning` leaves out what isn't data. A model that reads new rows
says what is `Expected`, and then `_expected_layout` judges each row by itself. ARFF, Parquet and
data frames declare their own columns, and what they declare is never overruled.
"""

from nearkin.tables._column import Column, Parsed
from nearkin.tables._options import ReadOptions
from nearkin.tables._read import read_batches, read_table
from nearkin.tables._table import Table
from nearkin.tables._text import name_key
from nearkin.tables._write import write_table

__all__ = [
    "Column",
    "Parsed",
    "ReadOptions",
    "Table",
    "name_key",
    "read_batches",
    "read_table",
    "write_table",
]

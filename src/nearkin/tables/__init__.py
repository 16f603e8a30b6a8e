"""Files and data frames to typed columns, and columns back to files.

A `Table` keeps its cells as they were typed. A `Column` reads them on request as numbers, dates
or categories; which of those it *is* is for the caller to decide.

Delimited text and workbooks become rows of strings, in which `_layout` finds the table among
titles, units and footers, and `_cleaning` leaves out what isn't data. Where a table is `Expected`,
both judge each row by itself. ARFF, Parquet and data frames declare their own columns, and what
they declare is never overruled. A column also keeps its cells as they came, to be written back.
"""

from nearkin.base._public import publish
from nearkin.tables._cells import cell_text
from nearkin.tables._column import Column, Declared, Parsed
from nearkin.tables._dates import DateFormat
from nearkin.tables._expected import Dialect, Expected
from nearkin.tables._numbers import NumberFormat, currencies, decimal_mark, shared_unit, unit_of
from nearkin.tables._options import ReadOptions
from nearkin.tables._read import join_batches, read_batches, read_table
from nearkin.tables._results import Result, as_columns, clear_of, labelled, with_answers
from nearkin.tables._table import NoRowsError, Table, is_placeholder, match_names
from nearkin.tables._text import (
    MISSING,
    folded,
    last_word,
    loose_key,
    name_key,
    name_words,
    spelling,
)
from nearkin.tables._write import check_outputs, write_table

publish("nearkin", globals(), ["Result"])

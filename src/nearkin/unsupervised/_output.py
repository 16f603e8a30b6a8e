"""Where a result goes: into memory, to a file, or to standard output."""

import os
from collections.abc import Iterable
from typing import Any

from nearkin.tables import Result, Table, check_outputs, write_table

Output = str | os.PathLike[str] | None
STANDARD_OUTPUT = "-"


def check_output(inputs: Iterable[Any], output: Output, report: Output = None) -> None:
    """Refuse, before any work, an output that can't be written or that is one of the inputs."""
    check_outputs(inputs, table=None if output == STANDARD_OUTPUT else output, report=report)


def written(tables: Iterable[Table], output: str | os.PathLike[str]) -> Result:
    """Write the batches of a result as they come, and return how many ``rows`` they had."""
    result = Result(rows=0)

    def counted(table: Table) -> Table:
        result["rows"] += len(table)
        return table

    write_table(None if output == STANDARD_OUTPUT else output, map(counted, tables))
    return result

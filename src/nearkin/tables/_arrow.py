"""Typed columns of Arrow and pandas: as cells to read, and as they came, to hand back."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from nearkin.tables._cells import coarsest
from nearkin.tables._column import Declared

_TEXT = ("string", "large_string", "string_view")
_BINARY = ("binary", "large_binary", "binary_view", "fixed_size_binary")
_LONG_VECTOR, _BLOCK_ROWS = 64, 500
_ESCAPED = {i: f"\\x{i:02X}" for i in range(256) if not 32 <= i < 127 or chr(i) in "\\'\""}


class Original(NamedTuple):
    """A column as its source holds it.

    ``array`` is a pandas array or a chunked Arrow array. ``field`` has its Arrow type, and is None
    for a pandas column that has none, such as one of both text and numbers.
    """

    array: Any
    field: Any

    def take(self, rows: NDArray[Any] | Sequence[int] | slice) -> "Original":
        if isinstance(rows, slice) or not isinstance(self.array, pa.ChunkedArray):
            return self._replace(array=self.array[rows])
        positions = pa.array(np.arange(len(self.array))[rows])
        return self._replace(array=_chunked(_taken(self.array, positions)))

    def followed_by(self, others: Sequence[Any]) -> "Original":
        arrays = [self.array, *(other.array for other in others)]
        if not isinstance(self.array, pa.ChunkedArray):
            return self._replace(array=self.array._concat_same_type(arrays))
        return self._replace(array=pa.chunked_array(c for array in arrays for c in array.chunks))

    def to_arrow(self) -> Any:
        if isinstance(self.array, pa.ChunkedArray):
            return self.array
        return _chunked(pa.array(self.array, self.field.type, from_pandas=True))

    def to_array(self) -> Any:
        """Return an ndarray, unless the source's library would take that for another column."""
        array = self.array
        if isinstance(array, pa.ChunkedArray):
            kind = str(array.type)
            # NumPy has no date64, and its tolist would give nanoseconds as bare numbers.
            is_plain = _is_numpy(array.type) and not kind.endswith(("[ns]", "date64[ms]"))
            if (is_plain or kind in _TEXT) and not array.null_count:
                return np.require(array.to_numpy(), requirements="W")
            return ArrowValues(array, self.field)
        import pandas

        dtype = pandas.Series(array[:0], dtype=array.dtype).dtype
        values = array.to_numpy(object, na_value=None) if dtype == "str" else np.array(array)
        if pandas.Series(values).dtype == dtype:
            return values
        return pandas.Index(values, object) if dtype == np.object_ else array.copy()

    def local_times(self, unit: str) -> list[str] | None:
        """Spell times that have a zone, each with its offset. Return None for any other column."""
        if self.field is None or not (zone := getattr(self.field.type, "tz", None)):
            return None
        times = self.to_arrow().cast(pa.timestamp("s" if unit == "D" else unit, zone))
        return list(pc.strftime(times, "%Y-%m-%dT%H:%M:%S%Ez").fill_null("").to_pylist())


class ArrowValues(NDArrayOperatorsMixin):
    """A column of a type that NumPy lacks, or with nulls.

    It acts as an ndarray of Python's values, but Arrow and Polars take it with its own type.
    """

    def __init__(self, array: Any, field: Any) -> None:
        self._array, self._field = array, field

    @cached_property
    def _values(self) -> NDArray[Any]:
        if pa.types.is_floating(self._array.type):
            return np.array(self._array)
        return np.fromiter(self._array.to_pylist(), object, len(self))

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def __getitem__(self, key: Any) -> Any:
        return self._values[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._values, name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (each._values if isinstance(each, ArrowValues) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __arrow_array__(self, type: Any = None) -> Any:
        return self._array if type is None else self._array.cast(type)

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[Any, Any]:
        return self._field.__arrow_c_schema__(), self._array.combine_chunks().__arrow_c_array__()[1]


def from_arrow(array: Any, field: Any) -> tuple[NDArray[Any], Declared, Original]:
    """Return an array's cells, what its type declares, and the array itself."""
    array = _chunked(array)
    return _cells(array), _declared(array), Original(array, field)


def from_pandas(series: Any) -> tuple[NDArray[Any], Declared, Original]:
    """Do as `from_arrow` for a column of pandas."""
    try:
        array = _chunked(pa.array(series))
    except (pa.ArrowException, TypeError, OverflowError, UnicodeEncodeError):
        array = None
    original = Original(series.array, None if array is None else pa.field("", array.type))
    if array is not None and _has_long_vectors(array):
        return _spelled_vectors(array), Declared(nulls=True), original
    if array is not None and (series.dtype.kind in "biufmM" or "pyarrow" in str(series.dtype)):
        return _cells(array), _declared(array), original
    cells = np.fromiter(series.tolist(), object, len(series))
    cells[np.asarray(series.isna())] = ""
    if series.dtype != "category":
        return cells, Declared(None, True), original
    order = tuple(map(str, series.dtype.categories)) if series.dtype.ordered else ()
    return cells, Declared("category", True, order=order), original


def _chunked(array: Any) -> Any:
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _declared(array: Any) -> Declared:
    kind = array.type
    if pa.types.is_dictionary(kind):
        labels = (label for chunk in array.chunks for label in chunk.dictionary.to_pylist())
        order = tuple(dict.fromkeys(map(str, labels))) if kind.ordered else ()
        return Declared("category", True, order=order)
    ticks = 1000 ** ("s", "ms", "us", "ns").index(kind.unit) if pa.types.is_duration(kind) else None
    return Declared(None, True, None, ticks)


def _is_numpy(kind: Any) -> bool:
    has_zone = getattr(kind, "tz", None)
    tests = pa.types.is_time, pa.types.is_interval, pa.types.is_null
    return pa.types.is_primitive(kind) and not has_zone and not any(test(kind) for test in tests)


def _cells(array: Any) -> NDArray[Any]:
    if pa.types.is_dictionary(array.type):
        chunks = [_taken(chunk.dictionary, chunk.indices) for chunk in array.chunks]
        array = pa.chunked_array(chunks, array.type.value_type)
    kind = array.type
    if _is_numpy(kind) or pa.types.is_timestamp(kind):  # Times with a zone come in UTC.
        present, null = array.drop_null().to_numpy(), array.is_null().to_numpy()
        present = coarsest(present) if present.dtype.kind == "M" else present
        values = np.zeros(len(array), present.dtype)
        values[~null] = present
        return np.ma.MaskedArray(values, null)
    if _has_long_vectors(array):
        return _spelled_vectors(array)
    if pa.types.is_time(kind):
        array = pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$|(\.\d*?)0+$", r"\1")
    cells = array.to_numpy().tolist() if str(kind) in _TEXT else array.to_pylist()
    if str(kind).startswith(_BINARY):
        cells = [(cell or b"").decode("latin-1").translate(_ESCAPED) for cell in cells]
    return np.fromiter(("" if cell is None else cell for cell in cells), object, len(cells))


def _has_long_vectors(array: Any) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    if not any(test(array.type) for test in tests):
        return False
    if array.type.value_type not in (pa.float32(), pa.float64()):
        return False
    items = pc.list_flatten(array)
    return len(items) > _LONG_VECTOR * len(array) and not items.null_count


def _spelled_vectors(array: Any) -> NDArray[Any]:
    """Spell lists of floats as `cell_text` does, but several times as fast and in less memory."""
    cells = np.full(len(array), "", object)
    for start in range(0, len(array), _BLOCK_ROWS):
        block = array[start : start + _BLOCK_ROWS].combine_chunks()
        numbers = np.asarray(pc.list_flatten(block), np.float64)
        sizes = np.abs(numbers)
        differs = ~((sizes >= 1e-4) & (sizes < 1e9)) | (numbers == np.trunc(numbers))
        by_python = pa.array(list(map(repr, numbers[differs].tolist())), pa.string())
        items = pc.replace_with_mask(pa.array(numbers).cast(pa.string()), differs, by_python)
        ends = np.r_[0, np.cumsum(pc.list_value_length(block).fill_null(0))]
        lists = pa.ListArray.from_arrays(ends, items, mask=block.is_null())
        texts = pc.binary_join(lists, ", ").to_pylist()
        cells[start : start + len(block)] = ["" if each is None else f"[{each}]" for each in texts]
    return cells


def _taken(array: Any, rows: Any) -> Any:
    try:
        return array.take(rows)
    except pa.ArrowNotImplementedError:  # Arrow can't pick from its views of strings.
        cells = array.to_pylist()
        return pa.array([None if i is None else cells[i] for i in rows.to_pylist()], array.type)

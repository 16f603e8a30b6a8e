"""Rows that must not predict each other, as they are one person's or are copies."""

import re
from collections.abc import Mapping

import numpy as np

from nearkin.base._messages import count
from nearkin.base._validation import Array
from nearkin.columns import Role
from nearkin.tables import Column, name_key, name_words

_SAMPLE = 200
_SUFFIX = r"(id|no|nr|num|number|key|code|ref|(full |first |last )?name|surname)"
_PARTIES = (
    "customer|client|patient|subject|participant|respondent|user|person|employee|student|pupil|"
    "member|donor|borrower|applicant|tenant|guest|player|athlete|speaker|animal"
)
_PERSON = re.compile(rf"(.* )?({_PARTIES}) ?{_SUFFIX}|(?P<bare>{_PARTIES})")
_PERHAPS_PERSON = re.compile(rf"(.* )?({_PARTIES}|nurse|doctor|driver|author|agent|\w*name)\b.*")
_PLACE = re.compile(
    r"(.* )?(region|country|state|province|county|city|town|district|area|zone|neighbou?rhood|zip|post(al)?|"
    r"store|branch|site|department|category|type|class|brand|model|product)( ?(id|code|name))?"
)
_CONTACT = re.compile(
    r"(.* )?(\w*phone|tel|mobile|cell|fax|ssn|social security|passport|iban|card|account|tax|"
    rf"national|licen[cs]e|nhs|insurance)( ?{_SUFFIX})?"
)
_CONTACT_CELL = re.compile(r"[^@\s]+@[^@\s]+\.\w+|\d{3}-\d\d-\d{4}|\+\d[\d ()-]{8,}")


def is_personal(column: Column) -> bool:
    """Say whether a column holds e-mail addresses, or telephone, card or identity numbers."""
    present = np.flatnonzero(~column.missing)
    cells = column.take(present[:: len(present) // _SAMPLE + 1]).text.tolist()
    if sum(bool(_CONTACT_CELL.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return True
    is_named = _CONTACT.fullmatch(" ".join(name_words(column.name))) is not None
    return is_named and sum(_is_long_number(cell) for cell in cells) > len(cells) / 2


def _is_long_number(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) >= 7 and not re.fullmatch(r"-?\d+[.,]\d+", cell)


def is_named_place(name: str) -> bool:
    """Say whether the name marks a plain category, whose values new rows will have too."""
    return _PLACE.fullmatch(" ".join(name_words(name))) is not None


def as_id(column: Column, role: Role, new_people: bool) -> Role:
    """Make an id of a column whose cells are personal or, for ``new_people``, that names people."""
    if role.kind not in ("number", "category", "free text", "id") or role.repeats:
        return role
    words = " ".join(name_words(column.name))
    person = _PERSON.fullmatch(words) if new_people else None
    may_be_personal = role.kind != "number" or _CONTACT.fullmatch(words)
    personal = may_be_personal and is_personal(column)
    if not (person or personal):
        return role
    if role.kind == "number" and role.values is not None and np.nansum(role.values % 1):
        return role
    n_distinct, n_present = len(column.categories()[0]), np.count_nonzero(~column.missing)
    if person and not personal and n_distinct < (13 if person["bare"] else 8):
        return role
    distinct = f"{count(n_distinct, 'distinct value')} in {count(int(n_present), 'cell')}"
    reason = role.reason if role.kind == "id" else f"it identifies people, with {distinct}"
    return Role(column.name, "id", reason, repeats=bool(4 <= n_distinct < n_present))


def acts_as_people(name: str, cells: Array, y: Array, classify: bool) -> bool:
    """Say whether a category's many values each have a few rows, and a target of their own."""
    if is_named_place(name):
        return False
    sizes = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    if len(sizes) < 15 or sizes[sizes > 1].sum() < 0.6 * len(cells):
        return False
    if _PERHAPS_PERSON.fullmatch(" ".join(name_words(name))):
        return explained(cells, y, classify) >= 0.5
    return bool(sizes.mean() <= 10) and explained(cells, y, classify) >= 0.9


def explained(cells: Array, y: Array, classify: bool) -> float:
    """Return the share of the target's variance that lies between the values: the adjusted R²."""
    codes = np.unique(cells, return_inverse=True)[1]
    n, sizes = len(y), np.bincount(codes)
    if classify:
        pairs, counts = np.unique(codes * (y.max() + 1) + y, return_counts=True)
        within = n - np.sum(counts**2 / sizes[pairs // (y.max() + 1)])
        total = n - np.sum(np.bincount(y) ** 2) / n
    else:
        ranks = np.unique(y, return_inverse=True)[1].astype(np.float64)
        within = np.sum((ranks - (np.bincount(codes, ranks) / sizes)[codes]) ** 2)
        total = n * ranks.var()
    return (
        float(1 - within / (n - len(sizes)) / (total / (n - 1)))
        if n > len(sizes) and total
        else 0.0
    )


def group_codes(column: Column) -> Array:
    """Number a column's values. A row with none is a group of its own."""
    labels, codes = column.categories()
    keys = np.unique(np.array([*map(name_key, labels), ""], "T"), return_inverse=True)[1]
    return np.where(codes >= 0, keys[codes], len(keys) + np.arange(len(codes)))


def choose_people(ids: Mapping[str, Array], y: Array, classify: bool) -> tuple[list[str], Array]:
    """Group rows by the id that says most about the target, and by others as far as they nest."""
    shares = {name: round(explained(codes, y, classify), 2) for name, codes in ids.items()}
    sizes = {name: len(np.unique(codes)) for name, codes in ids.items()}
    first, *others = sorted(ids, key=lambda name: (-shares[name], sizes[name]))
    names, groups = [first], np.unique(ids[first], return_inverse=True)[1]
    for name in others:
        joined = _join(groups, ids[name])
        if shares[name] >= 0.2 and joined.max() + 1 >= max(8, min(sizes[first], sizes[name]) / 2):
            names, groups = [*names, name], joined
    return names, groups


def find_groups(values: Array, named: Array | None, seed: int, notes: list[str]) -> Array:
    """Number the sets of rows that share a fold: duplicates, and the ``named`` groups.

    A row scored while its copy is in training scores the memory of the model, not its skill. But
    where the columns take so few values that new rows will repeat old ones too, it is fair.
    """
    groups = _identical(list(values.T))
    n_repeats = len(groups) - (groups.max() + 1)
    if n_repeats:
        random = np.random.default_rng(seed)
        by_chance = _identical([random.permutation(column) for column in values.T])
        if len(groups) - (by_chance.max() + 1) > n_repeats / 2:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} may fall in any fold: with so few distinct "
                "values, repeats are the nature of this table."
            )
            groups = np.arange(len(groups))
        else:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} (in the columns used): each stays in one "
                "fold with its copies, so that no row is scored by its own copy."
            )
    if named is None:
        return groups
    joined = _join(groups, named)
    if joined.max() >= named.max() / 2:
        return joined
    notes.append("Duplicates link most of the groups, so only the groups are kept together.")
    return named


def _identical(columns: list[Array]) -> Array:
    """Number the distinct rows, a column at a time."""
    groups = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        distinct, groups = np.unique(groups * len(groups) + codes, return_inverse=True)
        if len(distinct) == len(groups):
            break
    return _by_first_row(groups)


def _by_first_row(groups: Array) -> Array:
    """Renumber groups in the order of the (shuffled) rows, which is unrelated to their values."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    renumbered: Array = np.argsort(np.argsort(first))[codes]
    return renumbered


def _join(first: Array, second: Array) -> Array:
    """Number the sets of rows that are linked through either grouping."""
    from scipy.sparse import coo_array, csgraph

    n = len(first)
    size = n + int(second.max()) + 1
    links = coo_array((np.ones(n, bool), (first, second + n)), shape=(size, size))
    return _by_first_row(csgraph.connected_components(links, directed=False)[1][first])

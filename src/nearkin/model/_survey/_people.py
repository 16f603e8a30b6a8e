"""Columns that identify people: their cells are private, and their rows belong together."""

import re
from contextlib import suppress

import numpy as np

from nearkin.base._messages import count, quoted
from nearkin.base._validation import Array
from nearkin.columns import Role, role_of
from nearkin.model._survey._groups import explained, join_groups
from nearkin.tables import Column, Table, name_key, name_words

_SAMPLE = 200
_SUFFIX = r"(id|no|nr|num|number|key|code|ref|(full |first |last )?name|surname)"
_PARTIES = (
    "customer|client|patient|subject|participant|respondent|user|person|employee|student|pupil|"
    "member|donor|borrower|applicant|tenant|guest|player|athlete|speaker|animal"
)
_PERSON = re.compile(rf"(.* )?({_PARTIES}) ?{_SUFFIX}|(?P<bare>{_PARTIES})")
_PERHAPS_PERSON = re.compile(rf"(.* )?({_PARTIES}|nurse|doctor|driver|author|agent|\w*name)\b.*")
_PLACE = re.compile(
    r"(.* )?(region|country|state|province|county|city|town|district|area|zone|neighbou?rhood|"
    r"zip|post(al)?|store|branch|site|department|category|type|class|brand|model|product)"
    r"( ?(id|code|name))?"
)
_CONTACT = re.compile(
    r"(.* )?(\w*phone|tel|tele?fon\w*|tel[eé]fono|mobile?|m[oó]vil|cell|celular|cellulare|handy|"
    r"fax|msisdn|whats ?app|imei|ssn|social security|passport|iban|card|account|tax|vat|npi|"
    rf"national|licen[cs]e|nhs|insurance)( ?({_SUFFIX}|#|home|work|office))? ?\d*"
)
_CONTACT_CELL = re.compile(r"[^@\s]+@[^@\s]+\.\w+|\d{3}-\d\d-\d{4}|\+\d[\d ()-]{8,}")


def is_personal(column: Column) -> bool:
    """Say whether a column holds e-mail addresses, or telephone, card or identity numbers."""
    cells = column.sample(_SAMPLE).text.tolist()
    if sum(bool(_CONTACT_CELL.fullmatch(cell)) for cell in cells) > len(cells) / 2:
        return True
    is_named = _CONTACT.fullmatch(" ".join(name_words(column.name))) is not None
    return is_named and sum(_is_long_number(cell) for cell in cells) > len(cells) / 2


def _is_long_number(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) >= 7 and not re.fullmatch(r"-?\d+[.,]\d+", cell)


def is_named_place(name: str) -> bool:
    """Say whether the name marks a plain category, whose values new rows will have too."""
    return _PLACE.fullmatch(" ".join(name_words(name))) is not None


def usual_role(column: Column, learned: bool, new_people: bool = True) -> Role:
    """Decide on a column. It is an id if it is personal or, for ``new_people``, names people."""
    role = role_of(column, learned=learned)
    if role.kind not in ("number", "category", "free text", "id") or role.repeats:
        return role
    if role.kind == "number" and (role.values is None or (role.values % 1 > 0).any()):
        return role
    words = " ".join(name_words(column.name))
    person = _PERSON.fullmatch(words) if new_people else None
    may_be_personal = role.kind != "number" or _CONTACT.fullmatch(words)
    personal = may_be_personal and is_personal(column)
    if not (person or personal):
        return role
    n_distinct, n_present = len(column.categories()[0]), np.count_nonzero(~column.missing)
    if person and not personal and n_distinct < (13 if person["bare"] else 8):
        return role
    distinct = f"{count(n_distinct, 'distinct value')} in {count(int(n_present), 'cell')}"
    reason = role.reason if role.kind == "id" else f"it identifies people, with {distinct}"
    return Role(column.name, "id", reason, repeats=bool(4 <= n_distinct < n_present))


def recurring(
    table: Table, roles: dict[str, Role], open_: list[Role], order: Array, y: Array
) -> list[str]:
    """Return the ids that repeat, even if dropped, and the ``open_`` columns that act as such."""
    names = [name for name, role in roles.items() if role.repeats]
    for name, role in roles.items():
        with suppress(ValueError):  # Dates or numbers with two readings are no ids.
            if role.kind == "dropped" and usual_role(table.column(name), False).repeats:
                names.append(name)
    labels = (role for role in open_ if role.kind in ("category", "free text"))
    return names + [
        role.name for role in labels if _acts_as_people(role.name, role.firsts[order], y)
    ]


def _acts_as_people(name: str, cells: Array, y: Array) -> bool:
    """Say whether a column's many values each have a few rows, and a target of their own."""
    if is_named_place(name):
        return False
    sizes = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
    if len(sizes) < 15 or sizes[sizes > 1].sum() < 0.6 * len(cells):
        return False
    if _PERHAPS_PERSON.fullmatch(" ".join(name_words(name))):
        return explained(cells, y) >= 0.5
    return bool(sizes.mean() <= 10) and explained(cells, y) >= 0.9


def group_codes(column: Column, order: Array) -> Array:
    """Number the values of some rows. A row with none is a group of its own."""
    labels, codes = column.categories()
    keys = np.unique(np.array([*map(name_key, labels), ""], "T"), return_inverse=True)[1]
    codes = np.where(codes >= 0, keys[codes], len(keys) + np.arange(len(codes)))
    return np.unique(codes[order], return_inverse=True)[1]


def group_by_people(ids: dict[str, Array], y: Array) -> tuple[list[str], Array, str]:
    """Group rows by the id that says most about the target, and by others as far as they nest."""
    shares = {name: round(explained(codes, y), 2) for name, codes in ids.items()}
    first, *others = sorted(ids, key=lambda name: (-shares[name], ids[name].max()))
    names, groups = [first], ids[first]
    for name in others:
        joined = join_groups(groups, ids[name])
        if shares[name] >= 0.2 and joined.max() >= max(7, min(groups.max(), ids[name].max()) / 2):
            names, groups = [*names, name], joined
    caveat = (
        f"The id {' and the id '.join(map(quoted, names))} repeats, so the rows of each of its "
        f"{groups.max() + 1:,} values share a fold, and the score is for new ones. If you will "
        "predict further rows of the same ones, give --no-group."
    )
    return names, groups, caveat

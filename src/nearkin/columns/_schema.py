"""All that was settled about a table's columns, by which further tables are read."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Self

from nearkin.columns._feature import KINDS, Feature, Features
from nearkin.columns._kinds.category import Category
from nearkin.columns._kinds.number import Number
from nearkin.columns._quantity import Quantity
from nearkin.tables import Dialect, Expected, Table


@dataclass(frozen=True, kw_only=True)
class Schema:
    """How a first table was read. Messages call it ``name``, and ``header`` has all its columns.

    Another table must have the columns that are ``needed``. ``given`` has the options ``decimal``
    and ``date_order``, if the first was read with them.
    """

    name: str
    header: list[str]
    has_header: bool
    dialect: Dialect
    given: dict[str, str]
    features: Features
    needed: list[str]
    target: Feature | None

    @classmethod
    def of(
        cls,
        table: Table,
        name: str,
        features: Iterable[Feature],
        target: Feature | None = None,
        reading: Mapping[str, Any] = {},
    ) -> Self:
        """Return the schema of a table that was read with some options, needing every feature."""

        def settled(feature: Feature) -> Feature:
            """Give a column of whole numbers its table's decimal mark, for the rows to come."""
            if isinstance(feature, Number) and feature.form.convention is None:
                return feature.following(table.dialect.decimal)
            return feature

        features = Features(map(settled, features))
        return cls(
            name=name,
            header=table.names,
            has_header=table.has_header,
            dialect=table.dialect,
            given={key: reading[key] for key in ("decimal", "date_order") if reading.get(key)},
            features=features,
            needed=[feature.name for feature in features],
            target=target and settled(target),
        )

    @property
    def classes(self) -> list[str]:
        """The target's labels. An amount has none."""
        return self.target.levels if isinstance(self.target, Category) else []

    @cached_property
    def expected(self) -> Expected:
        every = [*self.features, *filter(None, [self.target])]
        return Expected(
            self.header,
            self.target.name if self.target else "",
            self.has_header,
            self.dialect,
            {f.name for f in every if isinstance(f, Quantity)},
            {f.name: f.folded_levels for f in every if isinstance(f, Category)},
        )

    def to_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "dialect": asdict(self.dialect),
            "features": [feature.to_json() for feature in self.features],
            "target": self.target and self.target.to_json(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        def feature(each: dict[str, Any]) -> Feature:
            return KINDS[each["kind"]].from_json(each)

        dialect = saved["dialect"]
        made: dict[str, Any] = {
            "dialect": Dialect(**{**dialect, "captions": tuple(dialect["captions"])}),
            "features": Features(map(feature, saved["features"])),
            "target": saved["target"] and feature(saved["target"]),
        }
        return cls(**(saved | made))


def upgraded_feature(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of a feature of format version 2, which had the fields of all kinds."""
    own = {"kind", *(field.name for field in fields(KINDS[saved["kind"]]))}
    return {name: value for name, value in saved.items() if name in own}

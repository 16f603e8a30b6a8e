"""The results of a model, which show themselves as the commands do."""

from typing import Any

from nearkin.report import result_html, result_text
from nearkin.tables import Result, clear_of


class Summary(Result):
    """`Model.summary`. Its frame has the decision on each column."""

    def _repr_html_(self) -> str:
        return result_html("train", self)

    def _tabular(self) -> Any:
        return self["decisions"]


class Inspection(Result):
    """The result of `inspect`. Its frame has the decision on each column, or an index's sizes."""

    def _repr_html_(self) -> str:
        return result_html("inspect", self)

    def _tabular(self) -> Any:
        return self.get("decisions", [dict(self)])


class Evaluation(Result):
    """The scores of some rows. Its frame has a line for them all, and one for each segment."""

    def _repr_html_(self) -> str:
        return result_html("evaluate", self)

    def _tabular(self) -> Any:
        def line(scores: dict[str, Any]) -> dict[str, Any]:
            cells = {
                key: scores.get(key) for key in ("column", "value", "rows", "score", "baseline")
            }
            cells |= {k: v for k, v in scores["metrics"].items() if not isinstance(v, list)}
            cells |= {"bias": scores["bias"]} if "bias" in scores else {}
            cells |= {f"percent_{k}": v for k, v in (scores.get("percent_errors") or {}).items()}
            return cells | dict(scores.get("coverage", {}))

        return list(map(line, [self, *self.get("segments", ())]))


class Explanation(Result):
    """The result of `Model.explain`. Its frame has the neighbours."""

    def __repr__(self) -> str:
        return result_text("explain", self)

    def _repr_html_(self) -> str:
        return result_html("explain", self)

    def _tabular(self) -> Any:
        first = self["neighbors"][0]
        keys = [key for key in first if key not in ("cells", "shares", "target", "id")]
        names = clear_of(list(first["cells"]), keys)
        return [
            {key: each[key] for key in keys} | dict(zip(names, each["cells"].values(), strict=True))
            for each in self["neighbors"]
        ]

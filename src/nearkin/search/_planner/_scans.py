"""The scans, which screen every row: as float32, or by its quantised codes."""

import nearkin._core as core
from nearkin.search._machine import simd_level
from nearkin.search._planner._engine import Engine, leaders
from nearkin.search._planner._trials import Work

# With VNNI the integer screens take this share of their time, and all else takes as long.
_SCAN_SHARES = {"avxvnni": 0.75, "avx512": 0.5}


def scanning(n_rows: int, k: int, found: float) -> Work:
    """Return the least work of a query that screens every row."""
    return Work(0, n_rows, 1.3 * max(leaders(n_rows, k), found), 0, found)


class Scan(Engine):
    def row_cost(self, batch: int) -> float:
        raise NotImplementedError

    def cost(self, work: Work, batch: int = 1000) -> float:
        listing = 16 * work.listed + work.refined * (20 + 0.15 * self.d)
        return work.screened * self.row_cost(batch) + listing + self._verifying(work)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        return scanning(self.n, k, work.found)


class Floats(Scan):
    """Nothing is stored: each batch converts the rows."""

    name, fewest_queries = "floats", 3

    def serves(self) -> bool:
        return self.formula.name not in ("inner_product", "periodic")

    def build_cost(self) -> float:
        return 4e4 + 1000 * self.d

    def row_cost(self, batch: int) -> float:
        return (0.11 + self.d * self.term) * max(1, 4 / batch) + (6 + self.d) / min(batch, 240)


class Bytes(Scan):
    name = "bytes"

    def serves(self) -> bool:
        name, p, _ = self.formula
        return p in (1, 2) and name != "periodic" and self.d <= core.MOST_CODED_COLUMNS

    def build_cost(self) -> float:
        if self.formula.p == 1:
            return 1.7e5 + 3000 * self.d + self.n * (22 + 0.8 * self.d)
        return super().build_cost()

    def row_cost(self, batch: int) -> float:
        """A scan pays for whole tiles of queries, but one query alone mostly waits for memory."""
        waste = max(1, 6 / batch) * _SCAN_SHARES.get(simd_level(), 1)
        return self._codes_cost() * (3 if batch == 1 and self.formula.p == 2 else waste)

    def _codes_cost(self) -> float:
        return 0.19 + self.d * 0.0086


class Shorts(Bytes):
    name = "shorts"

    def serves(self) -> bool:
        return super().serves() and self.formula.p == 2

    def _codes_cost(self) -> float:
        return 0.16 + self.d * 0.016


class Projected(Shorts):
    """Bytes of the leading principal components."""

    name = "projected"
    least_energy = 0.7  # A basis that keeps less of the rows' rejects too few of them.
    _fitted = 0

    def serves(self) -> bool:
        return super().serves() and self.formula.name != "inner_product" and self.d >= 64

    def build(self, threads: int = 1) -> Engine:
        self._build_core(threads, self._most_components(), self.least_energy)
        self._fitted = self.core.components
        if self._fitted:
            return self
        plain = Bytes(self.rows, self.formula, self.settings)  # The core has made those instead.
        plain.search = self.search
        return plain

    def build_cost(self) -> float:
        products = self.d * self._components()
        return 300 * products + self.n * (100 + 2 * self.d + 0.035 * products)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        """It is no finer than the bytes are."""
        return work if type(rival) is Bytes else super().best_case(k, rival, work)

    def _codes_cost(self) -> float:
        return 0.19 + self._components() * 0.0086

    def _most_components(self) -> int:
        return min(192, self.d // 64 * 16)

    def _components(self) -> int:
        """A basis often needs fewer components than it may have."""
        return self._fitted or self._most_components() // 2

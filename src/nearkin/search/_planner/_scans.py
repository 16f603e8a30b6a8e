"""The scans, which screen every row: as float32, or by its quantised codes."""

import math

import nearkin._core as core
from nearkin.search._machine import simd_level
from nearkin.search._planner._engine import Engine, leaders
from nearkin.search._planner._trials import Work

# With VNNI the integer screens take this share of their time, and all else takes as long.
_SCAN_SHARES = {"avxvnni": 0.75, "avx512": 0.5}

_PACKET_SHARES = {"avx512": 0.6}
_MOST_PACKET_ROWS, _MOST_PACKET_VALUES, _MOST_PACKET_K, _FEWEST_PACKET_QUERIES = core.PACKET_LIMITS

_BYTE = 0.0086  # the cost of one column of one row


def scanning(n_rows: int, k: int, found: float) -> Work:
    """Return the least work of a query that screens every row."""
    return Work(0, n_rows, 1.3 * max(leaders(n_rows, k), found), 0, found)


class Scan(Engine):
    def row_cost(self, batch: int) -> float:
        raise NotImplementedError

    def cost(self, work: Work, batch: int = 1000) -> float:
        listing = 16 * work.listed + work.refined * self._look_cost()
        return work.screened * self.row_cost(batch) + listing + self._verifying(work)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        return scanning(self.n, k, work.found)

    def _look_cost(self) -> float:
        return 4 + 0.028 * self.d


class Floats(Scan):
    """Nothing is stored: each batch converts the rows. On few rows, it goes in packets."""

    name, fewest_queries = "floats", 3

    def serves(self) -> bool:
        return self.formula.name not in ("inner_product", "periodic")

    def build_cost(self) -> float:
        return 4e4 + 1000 * self.d

    def row_cost(self, batch: int) -> float:
        return (0.11 + self.d * self.term) * max(1, 4 / batch) + (6 + self.d) / min(batch, 240)

    def cost(self, work: Work, batch: int = 1000) -> float:
        if not work.batched or batch < _FEWEST_PACKET_QUERIES:
            return super().cost(work, batch)
        pair = (0.12 + 0.03 * self.d + 0.012 * work.found) * _PACKET_SHARES.get(simd_level(), 1)
        row = pair + (20 + self.d) / min(batch, 256 + batch / 16)
        together = 10 + self.d + work.screened * row + work.verified * (6 + 0.15 * self.d)
        # A query lists rows only if it is finished alone, and more than k if it reads all its keys.
        further = min(max(work.listed - work.found, 0), 1) * 0.6 * work.screened
        return together + 100 * min(work.listed, 1) + 20 * work.listed + further

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        is_small = self.n <= _MOST_PACKET_ROWS and self.n * self.d <= _MOST_PACKET_VALUES
        is_batch = 0 < k <= _MOST_PACKET_K and self.n_queries >= _FEWEST_PACKET_QUERIES
        if is_small and is_batch and self.formula.p == 2:
            return Work(screened=self.n, verified=k, found=k, batched=self.n)
        return super().best_case(k, rival, work)


class Products(Scan):
    """Nothing is stored: a few queries share one pass over the rows as they lie."""

    name, fewest_queries = "products", 2
    dear_trial = 0.2  # Few rows defeat it, and then it costs little more than verifying them all.

    def serves(self) -> bool:
        _, p, parameters = self.formula
        return p == 2 and parameters is None and 8 <= self.d <= core.MOST_CODED_COLUMNS

    def build_cost(self) -> float:
        return 4e4 + 1000 * self.d

    def row_cost(self, batch: int) -> float:
        return 0.5 + 0.022 * self.d + (3 + 0.2 * self.d) / min(batch, 240)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        """It verifies a row at once, instead of listing it."""
        least = super().best_case(k, rival, work)
        return least._replace(listed=0, verified=least.listed)

    def _verifying(self, work: Work) -> float:
        return super()._verifying(work) + 30 * work.verified


class Bytes(Scan):
    name = "bytes"

    def serves(self) -> bool:
        name, p, _ = self.formula
        return p in (1, 2) and name != "periodic" and self.d <= core.MOST_CODED_COLUMNS

    def build_cost(self) -> float:
        if self.formula.p == 1:
            return 1.7e5 + 3000 * self.d + self.n * (22 + 0.8 * self.d)
        return super().build_cost()

    def cost(self, work: Work, batch: int = 1000) -> float:
        coding = (60 + 2 * self.d) * bool(work.screened)
        return coding + super().cost(work, batch)

    def row_cost(self, batch: int) -> float:
        """A scan pays for whole tiles of queries, but one query alone mostly waits for memory."""
        waste = max(1, 6 / batch) * _SCAN_SHARES.get(simd_level(), 1)
        return self._codes_cost() * (3 if batch == 1 and self.formula.p == 2 else waste)

    def _codes_cost(self) -> float:
        return 0.19 + self.d * _BYTE


class Shorts(Bytes):
    name = "shorts"

    def serves(self) -> bool:
        return super().serves() and self.formula.p == 2

    def _codes_cost(self) -> float:
        return 0.16 + self.d * 0.016


class Projected(Shorts):
    """Bytes of the leading principal components."""

    name = "projected"
    may_give_way = True  # to plain bytes, if a sample shows that they cost about as little
    _fitted = 0

    def serves(self) -> bool:
        return super().serves() and self.formula.name != "inner_product" and self.d >= 64

    def build(self, threads: int = 1) -> Engine:
        # The core counts the second looks for ten neighbours. They grow about as the root of k.
        looks = math.sqrt(max(self.found, 1) / 10) if self.may_give_way else 0
        look_cost = looks * self._look_cost() / self._column_cost()
        self._build_core(threads, self._most_components(), look_cost)
        self._fitted = self.core.components
        if self._fitted:
            return self
        plain = Bytes(self.rows, self.formula, self.settings)  # The core has made those instead.
        plain.search = self.search
        return plain

    def build_cost(self) -> float:
        components = self._components()
        return 300 * self.d * components + self.n * self._projecting(components)

    def best_case(self, k: int, rival: Engine, work: Work) -> Work:
        """It is no finer than the bytes are, and looks again at more rows than it lists."""
        least = work if type(rival) is Bytes else super().best_case(k, rival, work)
        return least._replace(refined=min(2 * least.listed, self.n))

    def _codes_cost(self) -> float:
        return 0.19 + self._components() * _BYTE

    def _most_components(self) -> int:
        """Half of the columns, or a quarter where the rows or queries are too few to repay that."""
        saved = self.n_queries * 0.4 * self.d * self._column_cost()
        half = min(self.d // 32, self.n // 6400) if saved > self._projecting(self.d // 2) else 0
        return 16 * min(12, max(self.d // 64, half))

    def _projecting(self, components: int) -> float:
        """Return what a row costs to build."""
        return 100 + self.d * (2 + 0.035 * components)

    def _column_cost(self) -> float:
        return _BYTE * _SCAN_SHARES.get(simd_level(), 1)

    def _components(self) -> int:
        """A basis often needs fewer components than it may have."""
        return self._fitted or self._most_components() // 2

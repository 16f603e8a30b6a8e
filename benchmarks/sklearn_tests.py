"""Run the tests inside the installed scikit-learn on nearkin's classes, and count the passes.

Only tests that call into nearkin count. Arguments go to pytest: ``-k radius --tb=short``.
One test picks between k and a radius by a private base class, so that class is swapped too.
`run` and `report` serve any library that ships its tests.
"""

import importlib
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

import nearkin.estimators
import nearkin.search
from nearkin.estimators._queries import KQueries

MODULES = [
    "sklearn.neighbors.tests.test_neighbors",
    "sklearn.neighbors.tests.test_neighbors_pipeline",
    "sklearn.neighbors.tests.test_graph",
    "sklearn.neighbors.tests.test_kde",
    "sklearn.neighbors.tests.test_lof",
    "sklearn.neighbors.tests.test_nca",
    "sklearn.neighbors.tests.test_nearest_centroid",
    "sklearn.neighbors.tests.test_neighbors_tree",
    "sklearn.neighbors.tests.test_kd_tree",
    "sklearn.neighbors.tests.test_ball_tree",
    "sklearn.impute.tests.test_knn",
]
PACKAGE = str(Path(nearkin.__file__).parent)
BAR = 0.9


def swap_classes():
    # Loaded first, so that scikit-learn's own users of neighbours keep scikit-learn's classes.
    for user in ("cluster", "manifold", "impute"):
        importlib.import_module(f"sklearn.{user}")
    for name in nearkin.estimators.__all__:
        home = "sklearn.impute" if name == "KNNImputer" else "sklearn.neighbors"
        setattr(sys.modules[home], name, getattr(nearkin.estimators, name))
    # One test asks by this private base class whether to pass a k or a radius.
    sys.modules["sklearn.neighbors._base"].KNeighborsMixin = KQueries
    for name, private in (("KDTree", "_kd_tree"), ("BallTree", "_ball_tree")):
        tree = getattr(nearkin.search, name)
        setattr(sys.modules["sklearn.neighbors"], name, tree)
        for alias in (name, f"{name}64"):
            setattr(sys.modules[f"sklearn.neighbors.{private}"], alias, tree)


class Tally:
    """A pytest plugin that counts the outcomes of the tests that reach nearkin."""

    def __init__(self):
        self.run = Counter()
        self.failed = Counter()
        self.reached = False

    def watch(self, frame, event, argument):
        if frame.f_code.co_filename.startswith(PACKAGE):
            self.reached = True
            sys.settrace(None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        self.reached = False
        sys.settrace(self.watch)
        try:
            return (yield)
        finally:
            sys.settrace(None)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and not report.skipped and (self.reached or report.failed):
            test = report.nodeid.split("/")[-1].split("[")[0]
            self.run[test] += 1
            self.failed[test] += report.failed


def subject(test):
    if "test_kde.py" in test:
        return "KernelDensity"
    if re.search("kernel_density|kde|two_point", test):
        return "The trees' density and two-point methods"
    if "test_nca.py" in test:
        return "NeighborhoodComponentsAnalysis"
    if "test_nearest_centroid.py" in test:
        return "NearestCentroid"
    return "KDTree and BallTree" if "tree.py" in test else "The other estimators"


def run(modules, arguments=(), plugins=()):
    """Run test modules of one installed library, whose names are swapped already."""
    tally = Tally()
    home = Path(importlib.import_module(modules[0].partition(".")[0]).__file__).parent
    options = ["-qq", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
    # An empty configuration keeps this project's pytest settings away from these tests.
    isolation = ["-c", "/dev/null", "--rootdir", str(home), "--confcutdir", str(home)]
    pytest.main([*options, *isolation, *arguments, "--pyargs", *modules], [tally, *plugins])
    return tally


def report(tally, subject):
    """Print the tests that fail, and the share that passes for each ``subject(test)``."""
    failed = +tally.failed
    print("\n| Test | Cases that fail |\n|---|---|")
    for test, count in failed.items():
        print(f"| {test} | {count} of {tally.run[test]} |")
    print("\n| Tests of | Cases passed | Share | Functions wholly passed |\n|---|---|---|---|")
    for name in sorted(set(map(subject, tally.run))):
        tests = [test for test in tally.run if subject(test) == name]
        total = sum(tally.run[test] for test in tests)
        passed = total - sum(failed[test] for test in tests)
        whole = sum(test not in failed for test in tests)
        print(f"| {name} | {passed} of {total} | {passed / total:.1%} | {whole} of {len(tests)} |")


def main():
    swap_classes()
    report(run(MODULES, sys.argv[1:]), subject)
    print(f"\nThe bar is {BAR:.0%} of the cases.")


if __name__ == "__main__":
    main()

"""Run the installed SciPy's tests of its KD-tree on nearkin's, and count the passes.

Only tests that call into nearkin count. Arguments go to pytest: ``-k periodic --tb=short``.
"""

import re
import sys

import scipy.spatial

import nearkin.spatial
from benchmarks.sklearn_tests import report, run

BAR = 0.95


class Swap:
    """A pytest plugin that puts nearkin's classes in SciPy's place while the tests are imported."""

    def pytest_sessionstart(self):
        self.theirs = {name: getattr(scipy.spatial, name) for name in nearkin.spatial.__all__}
        vars(scipy.spatial).update({name: getattr(nearkin.spatial, name) for name in self.theirs})

    def pytest_collection_finish(self):
        vars(scipy.spatial).update(self.theirs)


def subject(test):
    if re.search("comparisons|ckdtree_view|duplicated_inputs|tree_access", test):
        return "The nodes, which come from SciPy's own tree"
    return "Searches and attributes"


def main():
    report(run(["scipy.spatial.tests.test_kdtree"], sys.argv[1:], [Swap()]), subject)
    print(f"\nThe bar is {BAR:.0%} of the cases.")


if __name__ == "__main__":
    main()

import numpy as np
import pytest

from nearkin.estimators import LocalOutlierFactor


@pytest.mark.parametrize("novelty", [False, True])
def test_novelty_decides_which_methods_exist(novelty):
    detector = LocalOutlierFactor(novelty=novelty)
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(detector, method) == novelty
    absent = "fit_predict" if novelty else "predict"
    with pytest.raises(AttributeError, match=f"{absent} is not available when novelty={novelty}"):
        getattr(detector, absent)


def test_too_many_neighbors_are_cut_to_the_other_rows():
    with pytest.warns(UserWarning, match="more than the 3 rows"):
        assert LocalOutlierFactor().fit([[0], [1], [3]]).n_neighbors_ == 2


def test_a_pile_of_duplicates_gives_finite_factors_and_a_warning():
    with pytest.warns(UserWarning, match="Duplicate values"):
        detector = LocalOutlierFactor(2).fit([[0]] * 5 + [[1]])
    np.testing.assert_allclose(detector.negative_outlier_factor_, [-1] * 5 + [-1e10])


def test_a_row_that_shares_no_column_is_named():
    with pytest.raises(ValueError, match="Row 2 of X"):
        LocalOutlierFactor(1, metric="nan_euclidean").fit([[0, np.nan], [1, np.nan], [np.nan, 1]])

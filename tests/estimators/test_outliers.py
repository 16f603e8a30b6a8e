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


@pytest.mark.parametrize("novelty", [False, True])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_duplicates_are_warned_of_in_any_unit_and_a_far_row_is_not(novelty, unit, recwarn):
    detector = LocalOutlierFactor(3, novelty=novelty)
    detector.fit(np.c_[[0, 1, 2, 3, 4, 1e9]] * unit)
    detector.fit(np.c_[[0, 0, 0, 1, 2, 3, 4]] * unit)
    assert not recwarn
    with pytest.warns(UserWarning, match="Duplicate values"):
        detector.fit(np.c_[[0, 0, 0, 0, 0, 0, 1, 2, 3, 4]] * unit)


def test_duplicates_that_are_no_rows_neighbours_matter_only_to_new_rows(recwarn):
    rows = np.c_[[-99, -99, -99, -99, 1, 2, 3, 4]]
    LocalOutlierFactor(3).fit(rows)
    assert not recwarn
    with pytest.warns(UserWarning, match="Duplicate values"):
        LocalOutlierFactor(3, novelty=True).fit(rows)


def test_a_row_that_shares_no_column_is_named():
    with pytest.raises(ValueError, match="Row 2 of X"):
        LocalOutlierFactor(1, metric="nan_euclidean").fit([[0, np.nan], [1, np.nan], [np.nan, 1]])

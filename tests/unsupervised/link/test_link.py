import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import pair_confusion_matrix

from nearkin import link

EXAMPLES = Path(__file__).parents[3] / "examples"


def f1(truth, found):
    (_, wrong), (missed, right) = pair_confusion_matrix(truth, found["entity"])
    return 2 * right / (2 * right + wrong + missed)


def n_duplicates(found):
    return len(found["entity"]) - len(set(found["entity"]))


def test_duplicates_are_told_from_their_households(with_duplicates):
    found, truth = link(with_duplicates), with_duplicates.index.to_numpy()
    assert list(found) == ["row", "entity", "probability", "neighbor_row"]
    assert f1(truth, found) > 0.95
    sure = found["probability"] >= 0.9
    partners = found["neighbor_row"][sure].astype(int) - 1
    assert sure.sum() > 200
    assert np.mean(truth[sure] == truth[partners]) > 0.95
    assert list(dict.fromkeys(found["entity"])) == list(range(1, found["entity"].max() + 1))
    assert found.to_frame().index.equals(with_duplicates.index)


def test_columns_in_which_duplicates_always_differ_do_no_harm(with_duplicates):
    rng, n = np.random.default_rng(0), len(with_duplicates)
    frame = with_duplicates.assign(
        customer_id=range(n), vector=list(rng.random((n, 4))), **{c: rng.random(n) for c in "wxyz"}
    )
    found = link(frame)
    assert f1(frame.index, found) > 0.95
    assert found["customer_id"].tolist() == list(range(n))


@pytest.mark.parametrize("headers", ["given_name surname street town born", "a b c d e"])
@pytest.mark.parametrize("seed", range(2))
def test_households_hold_no_duplicates(people, headers, seed):
    frame = people(600, seed).set_axis(headers.split(), axis=1)
    assert n_duplicates(link(frame)) <= 3
    assert n_duplicates(link(frame[:300], frame[300:])) <= 3


@pytest.mark.parametrize("name", ["penguins", "churn", "houses", "iris"])
def test_real_tables_without_duplicates_get_next_to_none(name):
    found = link(EXAMPLES / f"{name}.csv")
    assert n_duplicates(found) <= 0.01 * len(found["row"])


def test_the_user_is_told_which_column_sets_relatives_apart(people, caplog):
    frame = people(600)
    with caplog.at_level(logging.INFO, "nearkin"):
        link(frame[:300], frame[300:])
    assert 'differ in "given_name" as related things do' in caplog.text


def test_repeated_measurements_are_no_duplicates(people):
    visits = pd.concat([people(60)] * 6).assign(weight=np.random.default_rng(0).normal(70, 9, 360))
    assert n_duplicates(link(visits)) <= 3


def test_answers_that_recur_by_chance_are_no_duplicates_but_copies_of_many_are():
    rng = np.random.default_rng(0)
    few, many = (pd.DataFrame(rng.choice(list("abc"), (500, n))) for n in (4, 30))
    assert n_duplicates(link(few)) == 0
    frame = pd.concat([many, many[:20]])
    assert f1(frame.index, link(frame)) == 1


def test_products_are_linked_across_two_wordings_and_not_to_other_models():
    rng = np.random.default_rng(0)
    brands, kinds = ["Norvane", "Kelmira", "Tarnwick"], ["cordless drill", "steel kettle", "tent"]
    models = rng.choice(9000, 200, replace=False) + 1000
    made = [(rng.choice(brands), rng.choice(kinds), model) for model in models]
    shop = {"name": [f"{brand} {kind} - XR{model}" for brand, kind, model in made[:150]]}
    maker = {"name": [f"XR-{model} {kind} by {brand.upper()}" for brand, kind, model in made[50:]]}
    assert f1([*range(150), *range(50, 200)], link(shop, maker)) > 0.95


def test_two_tables_give_a_row_one_partner_unless_more_are_allowed(people, mistyped):
    master = people(300)
    orders = mistyped(pd.concat([master[:100], master[:100]]))
    found = link(orders, master)
    assert found["table"].tolist() == [1] * 200 + [2] * 300
    assert found["row"].tolist() == [*range(1, 201), *range(1, 301)]
    assert not found.to_frame().duplicated(["table", "entity"]).any()
    assert n_duplicates(found) >= 95
    assert f1([*orders.index, *master.index], link(orders, master, many=True)) > 0.95


def test_each_table_may_name_and_write_its_columns_in_its_own_way(people, caplog):
    first = people(150)
    other = first.set_axis(["forename", "SURNAME", "address", "place", "dob"], axis=1)
    other = other.assign(dob=pd.to_datetime(first["born"]).dt.strftime("%d/%m/%Y"), extra="x")
    other["address"] = other["address"].str.upper()
    with pytest.warns(UserWarning, match='"extra"'), caplog.at_level(logging.INFO, "nearkin"):
        found = link(first, other, pair={"born": "dob"}, explain=True, show="place")
    assert '"given_name" with "forename"' in caplog.text
    assert found["entity"].tolist() == [*range(1, 151)] * 2
    assert all(reason.count(" equal ") == 5 for reason in found["reason"])
    assert found["town"].tolist() == first["town"].tolist() * 2


def test_ids_that_only_number_each_table_are_no_evidence(people):
    first = people(60).assign(id=range(60))
    other = first[::-1].assign(id=range(60))
    found = link(first, other, explain=True)
    assert found["neighbor_row"].tolist() == [*range(60, 0, -1)] * 2
    assert not any("id " in reason for reason in found["reason"])


def test_a_row_that_could_be_any_of_a_family_does_not_chain_them(with_duplicates):
    surname = with_duplicates["surname"][:450].value_counts().idxmax()
    family = np.flatnonzero(with_duplicates["surname"][:450] == surname)
    vague = with_duplicates.iloc[family[:1]].assign(given_name=None, born=None, town="mistyped")
    entities = link(pd.concat([with_duplicates, vague]))["entity"]
    assert len(set(entities[family])) == len(family) > 4


def test_swapped_names_and_initials_agree(people):
    frame = people(300)
    swapped = frame[:30].rename(columns={"given_name": "surname", "surname": "given_name"})
    initials = frame[30:60].assign(given_name=frame["given_name"].str[0])
    frame = pd.concat([frame, swapped, initials])
    assert f1(frame.index, link(frame)) > 0.9


def test_a_rare_value_counts_for_more_than_a_common_one(people):
    frame = people(300).assign(town=["Ely"] + ["London", "Leeds"] * 149 + ["Bath"])
    reasons = link(pd.concat([frame, frame[:60]]), explain=True)["reason"]
    rare, common = (float(re.search(r"town equal \((.*?)\)", r)[1]) for r in reasons[:2])
    assert common == pytest.approx(1, abs=0.2)  # Half the rows have it, which is one bit.
    assert rare > 7


def test_copies_and_blank_rows(people):
    frame = people(150)
    blank = pd.DataFrame(None, range(150, 160), frame.columns)
    both = pd.concat([frame, frame.iloc[[0] * 5000], blank])
    found = link(both)
    assert f1(both.index, found) == 1
    assert found["neighbor_row"][-10:].tolist() == [None] * 10
    assert found["probability"][-10:].tolist() == [0] * 10
    across = link(pd.concat([frame] * 3), pd.concat([frame] * 2))["entity"]
    assert across.tolist() == [*range(1, 451), *range(1, 301)]


@pytest.mark.parametrize(
    ("names", "entities"),
    [
        (["Ann Lee"], [1]),
        (["Ann Lee"] * 2, [1, 1]),
        (["Ann Lee", "Bob Ray", "ann lee."], [1, 2, 1]),
    ],
)
def test_tiny_tables(names, entities):
    assert link({"name": names})["entity"].tolist() == entities


def test_threads_change_nothing(with_duplicates, monkeypatch):
    results = set()
    for threads in "1", "2":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.add(link(with_duplicates, explain=True).to_json())
    assert len(results) == 1


def test_confirmed_and_rejected_pairs_are_obeyed(people):
    frame = people(150)
    frame = pd.concat([frame, frame[:20], frame[:1]])  # Rows 1, 151 and 171 are copies.
    known = {"row": [1, 30, 2], "neighbor_row": [171, 31, 152], "same": ["No", "yes", None]}
    found = link(frame, confirmed=known)
    entities = dict(zip(found["row"], found["entity"], strict=True))
    assert entities[1] != entities[171]
    assert entities[151] in (entities[1], entities[171])
    assert entities[30] == entities[31]
    assert entities[2] == entities[152]
    assert found["probability"][29] == 1


def test_a_confirmed_pair_displaces_its_rivals_across_tables(people):
    frame = people(60)
    known = {"table": [2, 1], "row": [5, 9], "neighbor_row": [1, 9], "same": [True, False]}
    first, other = link(frame, frame, confirmed=known)["entity"].reshape(2, -1)
    assert first[0] == other[4]
    assert np.flatnonzero(first != other).tolist() == [0, 4, 8]


@pytest.mark.parametrize(
    ("lines", "n_tables", "message"),
    [
        ([(1, 2, "perhaps")], 1, 'must be yes or no, and not "perhaps"'),
        ([(0, 2, "yes")], 1, '"row" must be a number from 1 to 30, and not "0"'),
        ([(1, 31, "yes")], 2, '"neighbor_row" must be a number from 1 to 30'),
        ([(3, 3, "yes")], 1, "pairs row 3 with itself"),
        ([(1, 2, "yes"), (2, 3, "yes"), (3, 1, "no")], 1, "rows 3 and 1 is rejected, but"),
        ([(1, 2, "yes"), (1, 3, "yes")], 2, "give many=True"),
    ],
)
def test_bad_confirmed_pairs_are_refused(people, lines, n_tables, message):
    known = pd.DataFrame(lines, columns=["row", "neighbor_row", "same"])
    with pytest.raises(ValueError, match=message):
        link(*[people(30)] * n_tables, confirmed=known)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"confirmed": {"row": [1], "same": ["yes"]}}, 'no column "neighbor_row"'),
        ({"pair": {"town": "town"}}, "paired across two tables"),
        ({"columns": "town", "drop": "town"}, "both dropped and to be used"),
        ({"drop": "twon"}, 'Closest: "town"'),
        ({"other": {"colour": ["red"]}}, "Say which columns go together"),
        ({"table": {"id": range(9)}}, "no column to compare"),
        ({"table": pd.DataFrame(np.eye(201))}, "At most 200 columns"),
    ],
)
def test_bad_arguments_are_refused(people, arguments, message):
    with pytest.raises(ValueError, match=message):
        link(**{"table": people(30)} | arguments)

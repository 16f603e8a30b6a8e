"""The rows behind one prediction."""

from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._predictor import Predictor


def explain(predictor: Predictor, values: Array, without: int | None = None) -> dict[str, Any]:
    """Explain one row of floats, perhaps as if the training row ``without`` were absent."""
    state, voter = predictor.state, predictor.voter
    (response,) = predictor.responses(
        values[None], None if without is None else np.array([without])
    )
    answers, nearest = response.answers, response.neighbors[0]
    names = [feature.name for feature in state.rows.features]
    neighbors = [
        {
            "row": int(state.row_numbers[row]),
            "distance": float(distance),
            "vote": float(share),
            "target": cells[state.target.name],
            "cells": cells,
            "shares": {names[j]: float(shares[j]) for j in np.flatnonzero(predictor.used)},
        }
        for row, distance, share, cells, shares in zip(
            nearest,
            response.distances[0],
            response.vote.neighbor_shares(voter.class_weights)[0],
            state.originals(nearest),
            voter.column_shares(values, nearest),
            strict=True,
        )
    ]
    result = {"prediction": predictor.columns(answers, response.far, None)["prediction"].item(0)}
    if predictor.labels is not None:
        shares = answers.uncertainty[0].tolist()
        result["probabilities"] = dict(zip(state.target.levels, shares, strict=True))
    far = bool(response.far[0])
    return {"target": state.target.name, **result, "far": far, "neighbors": neighbors}

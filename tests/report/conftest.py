import numpy as np
import pandas as pd
import pytest

from nearkin.model import train

PINS = {"k": 9, "p": 2, "weights": "distance", "scaler": "standard", "select": False, "folds": 2}


def awkward(n_columns, classes):
    """Train on a table with long names, long cells and wide characters."""
    random = np.random.default_rng(0)
    table = {"the_customer_reference_id": [f"CUSTOMER-{i:030}" for i in range(120)]}
    for j in range(n_columns - 2):
        cells = ["Averylongcategory" * 6, "好瓜" * 20, "Bank transfer (automatic)"]
        column = random.normal(size=120) * 1e6 if j % 2 else random.choice(cells, 120)
        table[f"{j}{'AVeryLongColumnName' * (j % 4)}"] = column
    y = table["1AVeryLongColumnName"]
    y = (
        np.where(y > 0, "Stayed" * 12, "Left" * 12)
        if classes
        else y * 1000 + random.normal(0, 1e8, 120)
    )
    return train(pd.DataFrame({**table, "WhatIsToBePredicted" * 3: y}), **PINS)


@pytest.fixture(scope="session", params=[(20, True), (75, False)], ids=["20", "75"])
def awkward_model(request):
    return awkward(*request.param)

"""Other libraries' predictions. Each function takes training rows, their target and new rows."""

import numpy as np
import pandas as pd


def _categories(rows):
    return [name for name in rows if not pd.api.types.is_numeric_dtype(rows[name])]


def _encoder(rows):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), _categories(rows)),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )


def knn(rows, y, new, classify):
    """scikit-learn's kNN on standardised and one-hot columns, with k, p and the weights tuned."""
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    grid = {"n_neighbors": [1, 3, 5, 9, 15, 25], "p": [1, 2], "weights": ["uniform", "distance"]}
    model = KNeighborsClassifier() if classify else KNeighborsRegressor()
    search = GridSearchCV(model, grid, cv=KFold(3, shuffle=True, random_state=0))
    encoder = _encoder(rows).fit(rows)
    return search.fit(encoder.transform(rows), y).predict(encoder.transform(new))


def forest(rows, y, new, classify):
    """300 trees, with a third of the columns per split in regression."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    model = RandomForestClassifier(300, random_state=0)
    if not classify:
        model = RandomForestRegressor(300, max_features=1 / 3, random_state=0)
    encoder = _encoder(rows).fit(rows)
    return model.fit(encoder.transform(rows), y).predict(encoder.transform(new))


def lightgbm(rows, y, new, classify):
    """200 rounds at a rate of 0.05."""
    from lightgbm import LGBMClassifier, LGBMRegressor

    types = {name: pd.CategoricalDtype(rows[name].dropna().unique()) for name in _categories(rows)}

    def typed(frame):
        known = {
            name: frame[name].where(frame[name].isin(t.categories)) for name, t in types.items()
        }
        return frame.assign(**known).astype(types).set_axis(range(frame.shape[1]), axis=1)

    kind = LGBMClassifier if classify else LGBMRegressor
    model = kind(n_estimators=200, learning_rate=0.05, verbose=-1, n_jobs=1)
    return model.fit(typed(rows), y).predict(typed(new))


def catboost(rows, y, new, classify):
    """Its defaults, with 64 borders."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = _categories(rows)
    rows, new = (frame.fillna(dict.fromkeys(categories, "")) for frame in (rows, new))
    kind = CatBoostClassifier if classify else CatBoostRegressor
    model = kind(border_count=64, verbose=0, allow_writing_files=False, thread_count=1)
    return np.ravel(model.fit(rows, y, cat_features=categories).predict(new))

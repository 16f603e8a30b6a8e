"""Other libraries on a table. Those that predict take training rows, their target and new rows."""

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


def for_catboost(rows):
    return rows.fillna(dict.fromkeys(_categories(rows), ""))


def catboost(rows, y, classify):
    """Fit it with its defaults, on one thread."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if classify else CatBoostRegressor
    model = kind(verbose=0, allow_writing_files=False, thread_count=1)
    return model.fit(for_catboost(rows), y, cat_features=_categories(rows))

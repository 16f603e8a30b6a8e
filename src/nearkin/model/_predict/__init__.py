"""Use a trained model on new rows.

`_matching` reads them as the training table was read, with `_conventions` for the cells that have
two readings, and `_overlap` notices if they aren't new. `_predictor` answers them, `_output` makes
columns of the answers, and `_evaluation` scores them. `_explanation` shows the rows behind one
answer, named by `_ids`, and its `_reasons`, which build on each column's `_dependence`.
`_findings` gathers what the report shows.
"""

"""Use a trained model on new rows.

`_predictor` answers them, `_output` makes columns of the answers, and `_evaluation` scores them.
`_overlap` notices the rows that aren't new. `_explanation` shows the rows behind the answer for
the row that `_subject` finds, and its `_reasons`, which build on each column's `_dependence`.
`_findings` gathers what the report shows.
"""

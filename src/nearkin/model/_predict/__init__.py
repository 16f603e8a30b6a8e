"""Use a trained model on new rows.

`_matching` reads them as the training table was read, with `_conventions` for the cells that have
two readings. `_predictor` answers them, and `_evaluation` scores the answers.
"""

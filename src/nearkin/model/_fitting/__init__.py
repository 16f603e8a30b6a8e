"""Fit a distance to the target.

`_column_weights` learns how much each column of a plain distance should count. `_descent` fits a
learned distance's maps from terms to points, and `_adjustment` the regression that adjusts a
neighbour's amount, with the solver in `_ridge`.
"""

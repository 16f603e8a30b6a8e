"""Fit a distance to the target.

`_column_weights` learns how much each column of a plain distance should count.

A learned distance has an ensemble, which `_ensemble` blends for a `_task` from the trees of
`_boosting`, the networks of `_network` and the regressions of `_regression`, whose solver is
`_ridge`. `_importance` finds what matters to it, and `_axes` turns that into
the map from terms to points.
"""

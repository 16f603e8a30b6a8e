"""Choose the settings from training rows, and measure them on others.

`_splits` sets rows aside. `_validation` tunes on the other rows and then predicts those set aside.
`_scoring` measures the predictions, and `_conformal` calibrates on them.

`_plain` tunes a plain distance, and `_learning` a learned one.
Both search for neighbours through `_trials`, and compare their votes in `_sweep`.
"""

"""Choose the settings from training rows, and measure them on others.

`_splits` says which rows must stay together, and sets rows aside. `_stages` chooses the settings
from the `_trials` of the other rows. `_scoring` measures the answers, and `_conformal` calibrates
on them.
"""

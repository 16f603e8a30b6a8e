"""What each column of a table is, and its cells as floats.

`_survey` reads the target (`_target`) and gives every other column a role (`_roles`), from the
evidence of `_kinds` and `_levels`. A usable column becomes a `Feature`, which reads new rows too.
The result is a `TrainingSet`. `_hints` points at what the analyst should check.
"""

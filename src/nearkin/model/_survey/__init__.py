"""Which columns of a table training may use, and which of its rows must not predict each other.

`_survey` reads the `_target` and gives the other columns their roles. Then it looks for what would
flatter the score: `_people` who recur, `_groups` of copies, `_leaks` of the target, and `_drift`
in time. Each of those is acted on and said in a sentence.
"""

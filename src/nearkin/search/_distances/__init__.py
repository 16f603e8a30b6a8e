"""The metrics beyond Minkowski and cosine, and sparse rows.

Some are searched by the planner's engines, through transformed rows (`_transformed`, `_stand_ins`).
The others have a kernel of their own (`_kernels`, `_sparse`), or bring their distances with them
(`_given`). All of these answer one `Question` (`_question`), and the core does the ranking.
"""

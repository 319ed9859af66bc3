"""Sweeps: a run for every combination of policies, seeds and scenario values, kept in one folder.

Read `sweep.py` first. A sweep goes through the other files in this order:

1. `combinations` checks the user's lists and makes the runs of them, with `labels` for the columns.
2. `admission` checks that they belong with the runs that the folder holds. It reads the `manifest`,
   and `rebuilding` says how today's code would do each stored run.
3. `scheduling` hands the missing runs to workers, which do them with `tasks`.
4. `store` writes each run to the folder as it ends.
5. `sweep_result` reads the tables back, and `summary_table` compares the policies. `latex`
   writes that comparison for a paper.

This package may import `runs` and all that is below it, but not `comparisons` or `studies`.
"""

"""The studies of `cran-opt figures`. Each has one file: its experiment, its figure and its caption.

Read `sleep.py` first, as a short example. Its `experiment` lists the runs, `sleep_savings` plots
them, and `section` writes the caption. `contents.py` puts every study on the page, and
`rebuild.py` makes the runs and has `page.py` write the files. What they share is in `common/`.

It may import `comparisons`, `sweeps`, `plots` and all that is below them.
"""

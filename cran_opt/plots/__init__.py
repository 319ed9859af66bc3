"""Drawing with matplotlib: tables go in and a figure comes out. Nothing here makes a run.

Read `drawing.py` first, which has the panels, legends and bands that every figure uses. `styles.py`
gives each line its colour and dashes, `names.py` gives each axis its words, and `inputs.py` checks
and pairs the tables. A figure that belongs to one study is in that study's file, in
`cran_opt.studies`.

It may import `pairing`, `stats` and `files`, and the package `formulations`.
"""

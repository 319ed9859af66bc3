"""Files on disk: reading those that users bring, and writing ours without harming theirs.

For reading, start with `case_files.py`, which turns JSON into a `Case` and back. `text.py` gives
any file's bytes or text, `channel_files.py` arranges the array that `array_files.py` finds in a
NumPy, MATLAB or HDF5 file, and `value_types.py` checks values as people type them.

For writing, start with `ownership.py`, which says what may be written over. `atomic.py` writes one
file, `folder.py` gives a folder its format and a single writer, and both use `lock.py`.
`markup.py` formats numbers and tables.

This package imports from `formulations`, and nothing else from `cran_opt`.
"""

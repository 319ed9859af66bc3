"""The checks that give an answer its status. They trust no solver, and use only NumPy."""

"""The `cran-opt` command: one module for each subcommand."""

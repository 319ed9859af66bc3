"""The `cran-opt` command. Each subcommand has a module, which parses options and prints.

Read `main.py` first, which lists the subcommands and turns errors into exit codes, and then
`run.py` as an example. A module imports the library inside its command, so that `--help` is quick.

It may import every other folder, and none imports it.
"""

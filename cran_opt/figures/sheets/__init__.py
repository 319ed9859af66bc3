"""Each figure of `cran-opt figures` from its runs, with a caption and what the data says."""

"""`cran-opt figures`: from experiments to a page of figures and captions."""

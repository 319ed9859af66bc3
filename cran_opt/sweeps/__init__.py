"""Many runs: their grid, the workers that do them, and the folder that keeps them."""

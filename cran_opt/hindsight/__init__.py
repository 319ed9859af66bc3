"""The benchmarks that know the future: `best-fixed` and `clairvoyant`."""

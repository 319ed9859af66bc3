"""Open a sweep's folder."""

from pathlib import Path

from cran_opt.sweeps.manifest import read_manifest
from cran_opt.sweeps.store import Store
from cran_opt.sweeps.study import Sweep


def load_sweep(folder: Path) -> Sweep:
    """Every run that the folder holds now, even while a sweep is writing to it."""
    store = Store(folder)
    names = store.names()  # before the manifest, which then knows all their policies
    manifest = read_manifest(folder)
    return Sweep(store, manifest, names, manifest["policies"])

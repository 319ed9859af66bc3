"""Channels from NumPy and MATLAB files, or from an array. Nothing is ever unpickled."""

import math
import os
import re
import warnings
import zipfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cran_opt.files.text import PathLike, existing_file
from formulations.arrays import Complexes, numbers
from formulations.errors import InputError, suggest
from formulations.problem.case import MAX_ANTENNAS, MAX_TERMINALS

MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 2**26  # 1 GiB of complex numbers

# In the order of the result: slots hold frames, RRHs hold antennas, "part" is (real, imaginary).
AXES = ("slot", "frame", "terminal", "rrh", "antenna", "part")
_MATLAB_NUMBERS = r"double|single|u?int\d+"
_JOIN = (
    "If the real and imaginary parts are stored apart, join them and save that: "
    "H = H_real + 1j * H_imag."
)


def read_channels(
    source: PathLike | ArrayLike,
    axes: str | Sequence[str],
    variable: str | None = None,
    conjugate: bool = False,
) -> Complexes:
    """Channels as a read-only array of frames × terminals × antennas, whose rows are `h`.

    `axes` names the source's axes in its own order, from `AXES`; for a MATLAB file, in the
    order of `size(H)`. A terminal receives `hᴴw`. With `conjugate`, the source holds `hᴴ`,
    the rows of `H` in `y = Hx`.
    """
    names = axis_names(axes)
    is_file = isinstance(source, str | os.PathLike)
    try:
        array = _read_file(source, variable) if isinstance(source, str | os.PathLike) else source
        channels = _arrange(numbers("The channel array", array, complex), names)
    except InputError as error:
        if not is_file or str(source) in str(error):
            raise
        raise InputError(f"{source!s}: {error}") from None
    if is_file and not channels.imag.any():
        warnings.warn(f"{source!s}: The channels have no imaginary part. {_JOIN}", stacklevel=1)
    channels = np.ascontiguousarray(channels.conj() if conjugate else channels)
    channels.flags.writeable = False
    return channels


def axis_names(axes: str | Sequence[str]) -> tuple[str, ...]:
    """Check the names of the axes: a list, or one string with commas."""
    typed = re.findall(r"[^\s,]+", axes) if isinstance(axes, str) else axes
    if not isinstance(typed, Sequence):
        raise InputError('axes must be a list, such as ["frame", "terminal", "antenna"].')
    names = tuple(str(name).strip().lower().removesuffix("s") for name in typed)
    for given, name in zip(typed, names, strict=True):
        if name not in AXES:
            raise InputError(f"axes has the unknown name {given!r}. {suggest(name, AXES)}")
        if names.count(name) > 1:
            raise InputError(f"axes names {name!r} twice. Name each axis once.")
    if "terminal" not in names or not {"antenna", "rrh"} & set(names):
        raise InputError('axes must include "terminal" and "antenna".')
    return names


def _arrange(array: Complexes, names: tuple[str, ...]) -> Complexes:
    if array.ndim > len(names) == array.squeeze().ndim:
        array = array.squeeze()
    if array.ndim != len(names) or array.size == 0:
        raise InputError(
            f"The channel array has shape {array.shape}, but axes has {len(names)} names: "
            f"{', '.join(names)}. Name each axis, in order, and let none be empty."
            + " Or name only those whose length is not 1."
            * (1 in array.shape)
        )
    size = dict.fromkeys(AXES, 1) | dict(zip(names, array.shape, strict=True))
    antennas = size["rrh"] * size["antenna"]
    if size["terminal"] > MAX_TERMINALS or antennas > MAX_ANTENNAS:
        raise InputError(
            f"With these axes, shape {array.shape} has {size['terminal']} terminals and "
            f"{antennas} antennas. The limits are {MAX_TERMINALS} and {MAX_ANTENNAS}. "
            "Check the order of axes."
        )
    array = array.transpose([names.index(name) for name in AXES if name in names])
    if "part" in names:
        if size["part"] != 2 or array.imag.any():
            raise InputError('The axis "part" needs two real entries: real and imaginary.')
        array = array[..., 0] + 1j * array[..., 1]
    return array.reshape(-1, size["terminal"], antennas)


def _read_file(path: PathLike, variable: str | None) -> NDArray[Any]:
    file = existing_file(path, MAX_BYTES, "channel file")
    with file.open("rb") as stream:
        start = stream.read(520)
    try:
        if start.startswith(b"\x93NUMPY"):
            if variable is not None:
                raise InputError("A .npy file holds one array with no name. Leave variable out.")
            with file.open("rb") as stream:
                return _read_npy(stream)
        if start.startswith(b"PK"):
            return _read_npz(file, variable)
        if b"\x89HDF" in (start[:4], start[512:516]):
            return _read_hdf5(file, variable)
        if start.startswith(b"MATLAB") or file.suffix.lower() == ".mat":
            return _read_matlab(file, variable)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(
            f"The file is damaged or cut short ({error!s:.100}). Save it again, with numpy.save "
            "or with MATLAB's save -v7."
        ) from None
    raise InputError("This is not a .npy, .npz or .mat file. Save the array with numpy.save.")


def _read_npy(stream: IO[bytes]) -> NDArray[Any]:
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.kind not in "iufc":
        raise InputError(
            f"The array holds {dtype} values, not numbers, and pickled objects are never loaded. "
            "Save one complex array."
        )
    _require_entries(shape)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def _read_npz(file: Path, variable: str | None) -> NDArray[Any]:
    with zipfile.ZipFile(file) as archive:
        names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        with archive.open(f"{_choose(variable, names)}.npy") as stream:
            return _read_npy(stream)


def _read_matlab(file: Path, variable: str | None) -> NDArray[Any]:
    from scipy.io.matlab import loadmat, matfile_version, varmats_from_mat, whosmat

    with file.open("rb") as stream:
        if matfile_version(stream)[0] == 0:
            listing = whosmat(stream)
        else:  # one at a time, since SciPy cannot list an object, such as a string or a datetime
            listing = []
            for _, part in varmats_from_mat(stream):
                with suppress(TypeError):
                    listing += whosmat(part)
    shapes = {name: shape for name, shape, kind in listing if re.fullmatch(_MATLAB_NUMBERS, kind)}
    name = _choose(variable, shapes)
    _require_entries(shapes[name])
    return np.asarray(loadmat(str(file), appendmat=False, variable_names=[name])[name])


def _read_hdf5(file: Path, variable: str | None) -> NDArray[Any]:
    """MATLAB's v7.3 format, which stores the axes in reverse and complex numbers as pairs."""
    import h5py

    with h5py.File(file, "r") as store:
        datasets = {}
        for name in store:
            item = store[name] if isinstance(store.get(name, getlink=True), h5py.HardLink) else None
            if isinstance(item, h5py.Dataset) and "MATLAB_empty" not in item.attrs:
                kind = item.attrs.get("MATLAB_class", "double")
                if re.fullmatch(
                    _MATLAB_NUMBERS, kind.decode() if isinstance(kind, bytes) else kind
                ):
                    datasets[name] = item
        dataset = datasets[_choose(variable, datasets)]
        _require_entries(dataset.shape)
        is_matlab = store.userblock_size > 0 or "MATLAB_class" in dataset.attrs
        array = np.asarray(dataset[()])
    if array.dtype.names:
        array = array["real"] + 1j * array["imag"]
    return array.T if is_matlab else array


def _choose(variable: str | None, names: Collection[str]) -> str:
    plain = "Cells and structs are not read: save the channels as one numeric array."
    if not names:
        raise InputError(f"The file holds no numeric array. {plain}")
    if variable is None and len(names) > 1:
        in_parts = any(re.search("(?i)im|[iq]$|phase|angle", name) for name in names)
        choice = "Choose one with variable." + f" {_JOIN}" * in_parts
        raise InputError(f"The file holds {', '.join(names)}. {choice}")
    if variable is None:
        return next(iter(names))
    alike = [name for name in names if name.lower() == variable.lower()]
    if variable not in names and len(alike) != 1:
        raise InputError(f"The file has no numeric array {variable!r}. {suggest(variable, names)}")
    return variable if variable in names else alike[0]


def _require_entries(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(
            f"The array has shape {tuple(shape)}, and the limit is {MAX_ENTRIES:,} entries. "
            "Keep only the frames that you need."
        )

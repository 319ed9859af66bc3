"""One numeric array from a NumPy, MATLAB or HDF5 file. Nothing is ever unpickled."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cran_opt.files.text import PathLike, existing_file
from formulations.errors import InputError, suggest

MAX_BYTES = 4 * 2**30
MAX_ENTRIES = 2**26  # 1 GiB of complex numbers
_MAX_NPY_BYTES = 16 * MAX_ENTRIES + 2**16  # with room for the header
JOIN_PARTS = (
    "If the real and imaginary parts are stored apart, join them and save that: "
    "H = H_real + 1j * H_imag."
)

# What a file holds under each name: `_NUMBERS`, `_LINK`, "struct" or a key of `_UNREAD`.
# Text and objects cannot be channels, and are left out.
Contents = Mapping[str, str]
_NUMBERS = "numbers"
_MAX_LINKS = 4  # soft links in a row, which may form a loop
_LINK = "link to another file"
_MATLAB_NUMBERS = r"double|single|u?int\d+"
# What may hold channels but is not read, and how MATLAB makes one array of it.
_UNREAD = {
    "cell": "H = cat(ndims({0}{{1}}) + 1, {0}{{:}})",
    "struct array": "H = cat(3, {0}.FIELD), with the name of the field",
    "sparse matrix": "H = full({0})",
}


def read_array(path: PathLike, variable: str | None) -> NDArray[Any]:
    """The array that `variable` names, such as "H", "channel.H" or "drop1/H", or the only one."""
    file = existing_file(path, MAX_BYTES, "channel file")
    with file.open("rb") as stream:
        start = stream.read(520)
    try:
        if start.startswith(b"\x93NUMPY"):
            if variable is not None:
                raise InputError("A .npy file holds one array with no name. Leave variable out.")
            return _read_npy(file)
        if start.startswith(b"PK"):
            return _read_npz(file, variable)
        if b"\x89HDF" in (start[:4], start[512:516]):
            return _read_hdf5(file, variable)
        if start.lstrip().startswith(b"<"):
            raise InputError("This is a web page, not the file itself. Download the raw file.")
        if start.startswith(b"# Created by Octave"):
            raise InputError("This is Octave's text format. Save it again with save -v7.")
        if start.startswith(b"MATLAB") or file.suffix.lower() == ".mat":
            return _read_matlab(file, variable)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(
            f"The file is damaged or cut short ({error!s:.100}). Save it again, with numpy.save "
            "or with MATLAB's save -v7."
        ) from None
    raise InputError("This is not a .npy, .npz, .mat or HDF5 file. Save the array with numpy.save.")


def _read_npy(file: Path) -> NDArray[Any]:
    with _refusing_objects():
        mapped = np.load(file, mmap_mode="r", allow_pickle=False)  # this reads only the header
    _require_numbers(mapped)
    return np.array(mapped)


def _read_npz(file: Path, variable: str | None) -> NDArray[Any]:
    with np.load(file, allow_pickle=False) as archive:
        members = archive.zip.namelist()
        names = [member.removesuffix(".npy") for member in members if member.endswith(".npy")]
        if not names:
            raise InputError(
                "This archive holds no NumPy array. Unpack it, or save the array with numpy.save."
            )
        member = _choose(variable, dict.fromkeys(names, _NUMBERS)) + ".npy"
        # An array in an archive cannot be mapped, so its size stands in for its shape.
        if archive.zip.getinfo(member).file_size > _MAX_NPY_BYTES:
            raise InputError(
                f"The array is too large: the limit is {MAX_ENTRIES:,} entries. "
                "Keep only the frames that you need."
            )
        with _refusing_objects():
            array = archive[member]
    _require_numbers(array)
    return np.asarray(array)


@contextmanager
def _refusing_objects() -> Iterator[None]:
    """NumPy raises the same error for an array of objects as for a damaged one."""
    try:
        yield
    except ValueError as error:
        raise InputError(
            f"The array is damaged or cut short, or holds objects ({error!s:.100}), and pickled "
            "objects are never loaded. Save one complex array with numpy.save."
        ) from None


def _require_numbers(array: NDArray[Any]) -> None:
    if array.dtype.kind not in "iufc":
        raise InputError(
            f"The array holds {array.dtype} values, not numbers. Save one complex array."
        )
    _require_entries(array.shape)


def _read_matlab(file: Path, variable: str | None) -> NDArray[Any]:
    from scipy.io.matlab import loadmat

    def load(name: str) -> Any:
        return loadmat(str(file), appendmat=False, variable_names=[name])[name]

    contents: dict[str, str] = {}
    shapes: dict[str, tuple[int, ...]] = {}
    fields: dict[str, NDArray[Any]] = {}
    for name, shape, kind in _matlab_variables(file):
        if re.fullmatch(_MATLAB_NUMBERS, kind) and math.prod(shape):
            contents[name], shapes[name] = _NUMBERS, shape
        elif kind == "struct" and math.prod(shape) == 1:
            # SciPy lists a struct's fields only by loading it, so leave it if it is not wanted.
            if variable is not None and not _is_within(variable, name):
                contents[name] = "struct"
                continue
            for field, inner, value in _struct_fields(name, load(name)):
                contents[field], shapes[field], fields[field] = inner, value.shape, value
        elif kind in ("struct", "cell", "sparse"):
            contents[name] = {"struct": "struct array", "sparse": "sparse matrix"}.get(kind, kind)
    name = _choose(variable, contents)
    _require_entries(shapes[name])
    return np.asarray(fields[name] if name in fields else load(name))


def _matlab_variables(file: Path) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """The name, shape and class of each variable in a MATLAB file older than v7.3."""
    from scipy.io.matlab import matfile_version, varmats_from_mat, whosmat

    with file.open("rb") as stream:
        if matfile_version(stream)[0] == 0:
            yield from whosmat(stream)
            return
        for _, part in varmats_from_mat(stream):
            try:
                yield from whosmat(part)
            except TypeError:  # SciPy cannot list an object, such as a string or a datetime
                continue


def _struct_fields(name: str, value: Any) -> Iterator[tuple[str, str, Any]]:
    """Each field at any depth, with what it holds."""
    from scipy.io.matlab import MatlabFunction, MatlabOpaque

    if isinstance(value, MatlabFunction | MatlabOpaque) or value is None or 0 in value.shape:
        return
    if not isinstance(value, np.ndarray):
        yield name, "sparse matrix", value
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _struct_fields(f"{name}.{field}", value.flat[0][field])
    elif value.dtype.kind in "iufc":
        yield name, _NUMBERS, value
    elif value.dtype.kind in "VO":
        yield name, "struct array" if value.dtype.names else "cell", value


def _read_hdf5(file: Path, variable: str | None) -> NDArray[Any]:
    """MATLAB's v7.3 format is HDF5 with the axes in reverse, and a group for each struct."""
    import h5py

    contents: dict[str, str] = {}

    def add_item(name: str, item: Any) -> None:
        kind = item.attrs.get("MATLAB_class", "double")
        kind = kind.decode() if isinstance(kind, bytes) else kind
        is_inner = name.startswith("#") or name.rpartition("/")[0] in contents
        if is_inner or "MATLAB_empty" in item.attrs:
            return
        if "MATLAB_sparse" in item.attrs:
            contents[name] = "sparse matrix"
        elif isinstance(item, h5py.Dataset):
            if h5py.check_ref_dtype(item.dtype):
                # Each field of a struct array is a list of references, with no class of its own.
                struct = name.rpartition("/")[0]
                if struct and kind != "cell":
                    contents[struct] = "struct array"
                else:
                    contents[name] = "cell"
            elif item.dtype.kind in "iufcV" and re.fullmatch(_MATLAB_NUMBERS, kind):
                contents[name] = _NUMBERS

    def add_links(name: str, group: Any) -> None:
        if not isinstance(group, h5py.Group):
            return
        for key in group:
            if isinstance(group.get(key, getlink=True), h5py.ExternalLink):
                contents[f"{name}/{key}".lstrip("/")] = _LINK

    with h5py.File(file, "r") as store:
        # This meets each array once, however many names it has, and follows no link.
        store.visititems(add_item)
        add_links("", store)
        store.visititems(add_links)
        named = (variable or "").strip("/")
        item = _within_file(store, named) if named else None
        if item is not None:
            add_item(named, item)
        dataset = store[_choose(variable, contents)]
        _require_entries(dataset.shape)
        is_matlab = store.userblock_size > 0 or "MATLAB_class" in dataset.attrs
        array = np.asarray(dataset[()])
    parts = array.dtype.names
    if parts:  # complex numbers, stored as fields such as "real" and "imag"
        if [part[0].lower() for part in sorted(parts, key=str.lower)] != ["i", "r"]:
            raise InputError(f"The array has the fields {_listed(parts)}. Save one complex array.")
        imaginary, real = sorted(parts, key=str.lower)
        array = array[real] + 1j * array[imaginary]
    return array.T if is_matlab else array


def _within_file(group: Any, path: str, depth: int = 0) -> Any:
    """What a path leads to through hard and soft links, or None if that is not in the file."""
    import h5py

    item = group.file if path.startswith("/") else group
    for key in filter(None, path.split("/")):
        link = item.get(key, getlink=True) if isinstance(item, h5py.Group) else None
        if isinstance(link, h5py.HardLink):
            item = item[key]
        elif isinstance(link, h5py.SoftLink) and depth < _MAX_LINKS:
            item = _within_file(item, link.path, depth + 1)
        else:
            return None
    return item


def _choose(variable: str | None, contents: Contents) -> str:
    """The name of the array to read. With no `variable`, nothing else may hold channels."""
    if not contents:
        raise InputError("The file holds no numeric array. Save the channels as one.")
    names = list(contents) if variable is None else _matches(variable, contents)
    if len(names) == 1 and contents[names[0]] == _NUMBERS:
        return names[0]
    raise InputError(_why_no_array(variable, names, contents))


def _why_no_array(variable: str | None, names: list[str], contents: Contents) -> str:
    """The message for a file in which `names`, the candidates, are not one numeric array."""
    shown = {name: contents[name] for name in names or contents}
    listing = _listed([_described(name, kind) for name, kind in shown.items()])
    unread = [name for name, kind in shown.items() if kind in _UNREAD]
    advice = []
    if not names:
        advice.append(f"The file has no numeric array {variable!r}. It holds {listing}.")
        nearest = suggest(str(variable), contents)
        if nearest.startswith("Did"):
            advice.append(nearest)
    elif len(names) > 1:
        advice.append(f"The file holds {listing}.")
    if set(shown.values()) - {_LINK, *_UNREAD}:
        advice.append("Choose one with variable.")
    for name in [name for name, kind in shown.items() if kind == _LINK][:3]:
        advice.append(
            f"{name} is a {_LINK}, which is not followed. If it holds the channels, give that file."
        )
    for name in unread[:3]:
        recipe = _UNREAD[shown[name]].format(name.replace("/", "."))
        advice.append(
            f"{name} is a {shown[name]}, which is not read. If it holds the channels, save them "
            f"as one numeric array: {recipe}."
        )
    if len(names) > 1 and any(re.search("(?i)im|[iq]$|phase|angle", name) for name in names):
        advice.append(JOIN_PARTS)
    return " ".join(advice)


def _matches(variable: str, contents: Contents) -> list[str]:
    """The names that `variable` may mean.

    These are the name itself in any letter case, or else the names within that struct or group, or
    else a cell or a link that contains it.
    """
    if variable in contents:
        return [variable]
    alike = [name for name in contents if _parts(name) == _parts(variable)]
    within = [name for name in contents if _is_within(name, variable)]
    closed = [name for name, kind in contents.items() if kind in (_LINK, *_UNREAD)]
    around = [name for name in closed if _is_within(variable, name)]
    return alike or within or around


def _parts(name: str) -> list[str]:
    """The steps of a path such as "channel.H", "drop1/H" or "H{1}", in lower case."""
    return re.findall(r"[^./(){}]+", name.lower())


def _is_within(name: str, outer: str) -> bool:
    return _parts(name)[: len(_parts(outer))] == _parts(outer)


def _described(name: str, kind: str) -> str:
    if kind != _NUMBERS:
        return f"{name} (a {kind})"
    if "/" in name:
        return f"{name} (in a group)"
    return f"{name} (in a struct)" if "." in name else name


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
    return ", ".join(names[:30]) + more


def _require_entries(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise InputError(
            f"The array has shape {tuple(shape)}, and the limit is {MAX_ENTRIES:,} entries. "
            "Keep only the frames that you need."
        )

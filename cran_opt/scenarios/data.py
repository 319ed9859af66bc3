"""The data that a scenario carries with it: series, channels and constraint matrices."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cran_opt.files.atomic import replacing
from cran_opt.files.text import refuse_lfs_pointer
from cran_opt.scenarios.documents import path_from_folder
from formulations.errors import InputError

Arrays = dict[str, NDArray[Any]]
Span = tuple[int, int]
"""From and to: frames of recorded channels, or microseconds since 1970 for a series."""

_REFERENCE = "python:"


def is_reference(source: str) -> bool:
    """Whether a `file` or `matrix` stands for an object from Python, not for a path."""
    return source.startswith(_REFERENCE)


@dataclass
class InputData:
    """What was read, filed under where and how it was read.

    A scenario with the same source and options finds it here and opens no file. That serves
    workers, overrides and saved results alike. Other options miss, and read the source again.

    A saved scenario has only the part that its run used, with the `span` that this covers.
    """

    known: dict[str, Arrays] = field(default_factory=dict)
    used: dict[str, Arrays] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)

    def refer(self, given: Any, *contents: NDArray[Any]) -> str:
        """Keep an object from Python, and name it by its contents."""
        digest = hashlib.sha256()
        for array in contents:
            digest.update(repr((array.dtype.str, array.shape)).encode())
            digest.update(array.tobytes())
        reference = _REFERENCE + digest.hexdigest()
        self.objects[reference] = given
        return reference

    def read(
        self,
        source: str,
        options: Mapping[str, Any],
        reader: Callable[[Any], Arrays],
        span: Span | None = None,
    ) -> Arrays:
        """What `reader` makes of a path or a reference, or a saved part that has all of `span`."""
        request = _request(source, options)
        if (key := _key(request)) not in self.known:
            self.known[key] = self._read(source, reader)
        elif span and "span" in self.known[key]:
            first, last = self.known[key]["span"]
            if span[0] < first or span[1] > last:
                self.known[key] = self._read_again(source, reader, self.known[key])
        held = {name: array for name, array in self.known[key].items() if name != "used"}
        self.used[key] = {**held, "request": np.array(request)}
        if not is_reference(source):
            self.hashes[source] = str(self.used[key]["sha256"])
        return self.used[key]

    def mark_used(self, source: str, options: Mapping[str, Any], span: Span, rows: Span) -> None:
        """Note the rows that the run needs, so that no others are saved with it."""
        self.used[_key(_request(source, options))]["used"] = np.array([span, rows])

    def _read_again(self, source: str, reader: Callable[[Any], Arrays], part: Arrays) -> Arrays:
        cause = "The saved scenario has only the part that its run used, and this run needs more."
        try:
            arrays = self._read(source, reader)
        except InputError as error:
            raise InputError(f"{cause} {error}") from None
        if not is_reference(source) and arrays["sha256"] != part["sha256"]:
            raise InputError(
                f"{cause} {source} has changed since. Restore it, or start from the scenario's "
                "own file to use the new data."
            )
        return arrays

    def _read(self, source: str, reader: Callable[[Any], Arrays]) -> Arrays:
        if is_reference(source):
            if source not in self.objects:
                raise InputError("This was an object in Python. Give it again, with its options.")
            return reader(self.objects[source])
        arrays = reader(source)
        with Path(source).expanduser().open("rb") as file:
            return {**arrays, "sha256": np.array(hashlib.file_digest(file, "sha256").hexdigest())}

    def open(self, path: Path) -> None:
        """Take in what `save` wrote."""
        if path.is_file():
            with path.open("rb") as file:
                refuse_lfs_pointer(file.read(100), path)
        try:
            with np.load(path, allow_pickle=False) as archive:
                for member, array in archive.items():
                    key, name = member.split(".")
                    self.known.setdefault(key, {})[name] = array
            for arrays in [arrays for arrays in self.known.values() if "request" in arrays]:
                request = _moved(arrays, lambda source: path_from_folder(source, path.parent))
                self.known[_key(request)] = arrays
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"Cannot read its data from {path}: {error}. Keep the saved files together."
            ) from None


def _request(source: str, options: Mapping[str, Any]) -> str:
    return json.dumps([source, options], sort_keys=True, default=str)


def _key(request: str) -> str:
    return hashlib.sha256(request.encode()).hexdigest()[:24]


def _moved(arrays: Arrays, path_of: Callable[[str], str]) -> str:
    """The request that these arrays answer, with its file at another path."""
    source, options = json.loads(str(arrays["request"]))
    return json.dumps([source if is_reference(source) else path_of(source), options])


def _used_part(arrays: Arrays) -> Arrays:
    """People share their results, and the rest of a file may be private."""
    if "used" not in arrays:
        return arrays
    part = dict(arrays)
    part["span"], (first, last) = part.pop("used")
    for name in part.keys() & {"h", "values", "times"}:
        part[name] = part[name][first:last]
    if "filled" in part:
        part["filled"] = np.intersect1d(part["filled"], part["times"])
    return part


def save(data: Mapping[str, Arrays], path: Path, path_of: Callable[[str], str]) -> None:
    """Write a scenario's data as one `.npz` file, for the paths that its saved file will have."""
    members: dict[str, Any] = {}
    for arrays in data.values():
        request = _moved(arrays, path_of)
        for name, array in {**_used_part(arrays), "request": np.array(request)}.items():
            members[f"{_key(request)}.{name}"] = array
    with replacing(path) as temporary:
        np.savez_compressed(temporary, **members)

"""Results as one netCDF file. `docs/storage.md` describes the format."""

import collections
import contextlib
import hashlib
import json
import os
import re
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import xarray as xr

from jaxrl_cont import serialize
from jaxrl_cont.identity import Identity
from jaxrl_cont.results.migration import from_format_1
from jaxrl_cont.results.trained import Configuration, Facts, Trained

FORMAT = 2
SEAL = b"jaxrl_cont sha256 "  # The file ends in this and the digest of all before it, which netCDF readers pass over.
PREFIX = "jaxrl%"  # This begins the name of each group, so that no variable or axis can have the same.


def write(path: str | os.PathLike[str], data: xr.Dataset, trained: xr.DataArray, overwrite: bool) -> None:
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'results.nc'}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True")
    runs = list(trained.transpose(*data.status.dims).values.flat)
    numbers = {each: number for number, each in enumerate(dict.fromkeys(run.configuration for run in runs))}
    arrays: dict[str, Any] = {}
    experiments = [each.encode(arrays) for each in numbers]
    facts = [each.facts._asdict() | {"identity": each.facts.identity._asdict()} for each in numbers]
    text = json.dumps({"experiments": experiments, "facts": facts, "arrays": arrays})
    groups = {
        "/": _renamed(data, _escape).assign_attrs(jaxrl_cont_format=FORMAT),
        f"{PREFIX}configuration": xr.Dataset(
            {"json": text, "experiment": ("run", [numbers[run.configuration] for run in runs])}
        ),
    }
    layouts = collections.defaultdict(list)
    for number, run in enumerate(runs):
        if run.policy is not None:
            layouts[tuple((name, x.shape, x.dtype) for name, x in run.policy.items())].append(number)
    for place, (layout, members) in enumerate(layouts.items()):
        variables = {}
        for i, (name, _, dtype) in enumerate(layout):
            values, attributes = np.stack([runs[number].policy[name] for number in members]), {"name": name}
            if dtype.kind not in "biu" and dtype not in (np.float32, np.float64):  # netCDF has no such type.
                values, attributes = values[..., None].view(np.uint8), attributes | {"bytes_of": dtype.name}
            dims = ["run", *(f"array_{i}_axis_{axis}" for axis in range(values.ndim - 1))]
            variables[f"array_{i}"] = (dims, values, attributes)
        groups[f"{PREFIX}policies_{place}"] = xr.Dataset(variables, {"run": members})

    with replacing(path) as temporary, temporary.open("w+b") as file:
        for place, (name, group) in enumerate(groups.items()):
            group.to_netcdf(file, mode="a" if place else "w", group=name, engine="h5netcdf")
        file.write(_seal(file, file.seek(0, os.SEEK_END)))
        file.flush()
        os.fsync(file.fileno())


def read(path: str | os.PathLike[str], types: list[Any], check_code: bool) -> tuple[xr.Dataset, xr.DataArray]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}")
    sealed, groups = _is_sealed(path), _groups(path)
    data = groups.pop("/")
    version = data.attrs.pop("jaxrl_cont_format", None)
    if version is not None and version > FORMAT:
        raise ValueError(f"{path} has format {version}, and this jaxrl_cont reads up to {FORMAT}. Please upgrade")
    configuration = groups.pop("/configuration" if version == 1 else f"/{PREFIX}configuration", None)
    if version is None or configuration is None:
        raise ValueError(f"{path} was not written by Results.save")
    if version > 1 and not sealed:
        raise ValueError(f"{path} is damaged, or another program has rewritten it: its checksum is missing")
    stored, numbers = json.loads(configuration.json.item()), configuration.experiment.values
    if version == 1:
        from_format_1(data, stored, numbers)
    else:
        data = _renamed(data, urllib.parse.unquote)
        stored["facts"] = [Facts(**each | {"identity": Identity(**each["identity"])}) for each in stored["facts"]]
    if not check_code:
        stored["facts"] = [each._replace(identity=each.identity._replace(code={})) for each in stored["facts"]]
    own = serialize.Types(types, stored["experiments"], check_code)
    experiments = [
        Configuration(each, facts, stored["arrays"], own)
        for each, facts in zip(stored["experiments"], stored["facts"], strict=True)
    ]
    trained = np.array([Trained(experiments[number], None) for number in numbers])
    for group in groups.values():
        arrays = {
            x.attrs["name"]: x.values.view(x.attrs["bytes_of"])[..., 0] if "bytes_of" in x.attrs else x.values
            for x in group.data_vars.values()
        }
        for row, number in enumerate(group.run.values):
            if not 0 <= number < len(trained) or trained[number].policy is not None:
                raise ValueError(f"{path} is damaged: its policies do not match its runs")
            trained[number].policy = {name: np.asarray(x[row]) for name, x in arrays.items()}
    return data, data.status.copy(data=trained.reshape(data.status.shape))


def _groups(path: Path) -> dict[str, xr.Dataset]:
    try:
        with contextlib.ExitStack() as stack:
            opened = {name: stack.enter_context(x) for name, x in xr.open_groups(path, engine="h5netcdf").items()}
            return {name: group.load().drop_encoding() for name, group in opened.items()}
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or no netCDF file: {error}") from error


def _seal(file: BinaryIO, length: int) -> bytes:
    """What follows the first `length` bytes of a sound file. It leaves the file at that place."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, length, 2**24):
        digest.update(file.read(min(2**24, length - start)))
    return SEAL + digest.hexdigest().encode()


def _is_sealed(path: Path) -> bool:
    """Damage is found before HDF5 reads anything, as it can crash on a broken file."""
    with path.open("rb") as file:
        length = file.seek(max(path.stat().st_size - len(SEAL) - 64, 0))
        if not (found := file.read()).startswith(SEAL):
            return False
        if found != _seal(file, length):
            raise ValueError(f"{path} is damaged, or another program has changed it: its checksum does not match")
    return True


def _escape(name: str) -> str:
    """netCDF takes no slash or control character in a name, and not every character at its start or end."""
    return re.sub(r"[%/\x00-\x1f\x7f]|^[^\w]| $", lambda match: "".join(f"%{x:02X}" for x in match[0].encode()), name)


def _renamed(data: xr.Dataset, rename: Callable[[str], str]) -> xr.Dataset:
    return data.rename({name: rename(str(name)) for name in data.variables if rename(str(name)) != name})


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` once the writing has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)

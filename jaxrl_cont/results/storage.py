"""Results as one netCDF file. `docs/storage.md` describes the format."""

import collections
import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_cont.results.trained import Configuration, Trained

FORMAT = 1


def write(path: str | os.PathLike[str], data: xr.Dataset, trained: xr.DataArray, overwrite: bool) -> None:
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file, such as {path / 'results.nc'}")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass overwrite=True")
    runs = list(trained.transpose(*data.status.dims).values.flat)
    numbers = {each: number for number, each in enumerate(dict.fromkeys(run.configuration for run in runs))}
    arrays: dict[str, Any] = {}
    text = json.dumps({"experiments": [each.encode(arrays) for each in numbers], "arrays": arrays})
    groups = {
        "/": data.assign_attrs(jaxrl_cont_format=FORMAT),
        "configuration": xr.Dataset(
            {"json": text, "experiment": ("run", [numbers[run.configuration] for run in runs])}
        ),
    }
    layouts = collections.defaultdict(list)
    for number, run in enumerate(runs):
        if run.policy is not None:
            layouts[tuple((name, x.shape, x.dtype) for name, x in run.policy.items())].append(number)
    for place, (layout, members) in enumerate(layouts.items()):
        variables = {}
        for i, (name, shape, _) in enumerate(layout):
            dims = ["run", *(f"array_{i}_axis_{axis}" for axis in range(len(shape)))]
            variables[f"array_{i}"] = (
                dims,
                np.stack([runs[number].policy[name] for number in members]),
                {"name": name},
            )
        groups[f"policies_{place}"] = xr.Dataset(variables, {"run": members})

    with replacing(path) as temporary, temporary.open("w+b") as file:
        for place, (name, group) in enumerate(groups.items()):
            checked = {
                key: {"fletcher32": True} for key, x in group.items() if x.ndim and x.size and x.dtype.kind in "fiu"
            }
            group.to_netcdf(file, mode="a" if place else "w", group=name, engine="h5netcdf", encoding=checked)
        file.flush()
        os.fsync(file.fileno())


def read(path: str | os.PathLike[str], types: list[Any]) -> tuple[xr.Dataset, xr.DataArray]:
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}")
    try:
        with contextlib.ExitStack() as stack:
            opened = xr.open_groups(path, engine="h5netcdf")
            groups = {
                name: group.load().drop_encoding()
                for name, group in ((n, stack.enter_context(g)) for n, g in opened.items())
            }
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged, or no netCDF file: {error}") from error
    data = groups.pop("/")
    version = data.attrs.pop("jaxrl_cont_format", None)
    if version is None or "/configuration" not in groups:
        raise ValueError(f"{path} was not written by Results.save")
    if version > FORMAT:
        raise ValueError(f"{path} has format {version}, and this jaxrl_cont reads up to {FORMAT}. Please upgrade")
    configuration = groups.pop("/configuration")
    stored = json.loads(configuration.json.item())
    experiments = [Configuration(each, stored["arrays"], types) for each in stored["experiments"]]
    trained = np.array([Trained(experiments[number], None) for number in configuration.experiment.values])
    for group in groups.values():
        arrays = {x.attrs["name"]: x.values for x in group.data_vars.values()}
        for row, number in enumerate(group.run.values):
            trained[number].policy = {name: np.asarray(x[row]) for name, x in arrays.items()}
    return data, data.status.copy(data=trained.reshape(data.status.shape))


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

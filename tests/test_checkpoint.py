import dataclasses
import errno
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

import jaxrl_cont as rl
from tests import long_sweep
from tests.cases import assert_same_bits, sweep
from tests.own import Corridor, TableQ
from tests.processes import python, stop_midway


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_killed_process_goes_on_to_the_same_bits(tmp_path):
    stop_midway(signal.SIGKILL, tmp_path / "out.nc", tmp_path / "saved")
    seen = []
    resumed = long_sweep.run(checkpoint=tmp_path / "saved", callback=seen.append)
    assert seen
    assert_same_bits(resumed, long_sweep.run())


@pytest.mark.slow
def test_a_process_that_is_stopped_again_and_again(tmp_path):
    for each, delay in [(signal.SIGINT, 0), (signal.SIGKILL, 0.13), (signal.SIGKILL, 0)]:
        stop_midway(each, tmp_path / "out.nc", tmp_path / "saved", delay=delay)
    assert_same_bits(long_sweep.run(checkpoint=tmp_path / "saved"), long_sweep.run())


def test_a_finished_sweep_is_not_run_again(car, tmp_path):
    first, seen = sweep(car, seeds=2, checkpoint=str(tmp_path)), []
    assert_same_bits(sweep(car, seeds=2, checkpoint=tmp_path, callback=seen.append), first)
    assert not seen


def test_a_full_disk_loses_nothing(car, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, limits[1]))
    try:
        with pytest.raises(rl.CheckpointError, match="cannot be written"):
            sweep(car, seeds=60, checkpoint=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert rl.partial_results().summary().finished.item() > 0
    assert_same_bits(sweep(car, seeds=60, checkpoint=tmp_path), sweep(car, seeds=60))


def test_another_sweep_is_refused(car, tmp_path):
    sweep(car, seeds=2, checkpoint=tmp_path)
    before = contents(tmp_path)
    other = dataclasses.replace(car, agent=dataclasses.replace(car.agent, alpha=0.31))
    for experiment, seeds, cause in [(other, 2, "settings changed"), (car, 3, "the seeds changed")]:
        with pytest.raises(rl.CheckpointError, match=cause):
            sweep(experiment, seeds=seeds, checkpoint=tmp_path)
    assert contents(tmp_path) == before


def test_changed_code_is_refused(tmp_path):
    class Toll(Corridor):
        def step(self, key, state, action):
            return super().step(key, state, action)._replace(reward=toll)

    experiment, toll = rl.Experiment(Toll(), TableQ(), episodes=3), -1.0
    sweep(experiment, seeds=1, checkpoint=tmp_path)
    toll = -2.0
    with pytest.raises(rl.CheckpointError, match="the code"):
        sweep(experiment, seeds=1, checkpoint=tmp_path)


@pytest.mark.parametrize("damage", ["cut", "header", "flip"])
def test_a_damaged_checkpoint_is_refused(car, tmp_path, damage):
    results = sweep(car, seeds=6, checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    data, weights = file.read_bytes(), results.policy(seed=0).parameters["weights"].tobytes()[400:440]
    damaged = {
        "cut": data[: len(data) // 2],
        "header": b"x" * 99 + data[99:],
        "flip": data.replace(weights, weights[::-1]),
    }
    file.write_bytes(damaged[damage])
    with pytest.raises(rl.CheckpointError, match="is damaged"):
        sweep(car, seeds=6, checkpoint=tmp_path)
    assert file.read_bytes() == damaged[damage]


def test_a_checkpoint_in_use_is_refused(car, tmp_path):
    def intrude(_):
        with pytest.raises(rl.CheckpointError, match="in use"):
            sweep(car, seeds=1, checkpoint=tmp_path)

    assert sweep(car, seeds=1, checkpoint=tmp_path, callback=intrude).data.status.item() == "finished"


# Loaded before the C library, this makes each request for a file lock fail, as some network file systems do.
NO_LOCKS = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#define REFUSING(name) int name(int file, int command, void *argument) { \\
    if (command == F_SETLK || command == F_SETLKW || command == F_GETLK) { errno = NUMBER; return -1; } \\
    return ((int (*)(int, int, ...)) dlsym(RTLD_NEXT, #name))(file, command, argument); }
REFUSING(fcntl)
REFUSING(fcntl64)
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler")
@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS], ids=errno.errorcode.get)
def test_a_file_system_without_locks_is_named(tmp_path, number):
    library = tmp_path / "no_locks.so"
    command = ["cc", "-shared", "-fPIC", f"-DNUMBER={number}", "-o", library, "-x", "c", "-", "-ldl"]
    subprocess.run(command, input=NO_LOCKS, text=True, check=True)
    script = """
import sys
import jaxrl_cont as rl
try:
    rl.sweep(rl.Experiment(rl.RandomWalk(), rl.TD(), episodes=1), seeds=1, checkpoint=sys.argv[1], progress=False)
except rl.CheckpointError as error:
    print(error)
"""
    message = python("-c", script, tmp_path / "saved", env=os.environ | {"LD_PRELOAD": str(library)})
    assert f"cannot be locked ({os.strerror(number)})" in message and "local disk" in message


def test_a_bad_path_is_not_taken_for_a_full_disk(car, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(rl.CheckpointError, match="Check the path"):
        sweep(car, seeds=1, checkpoint=tmp_path / "file" / "saved")

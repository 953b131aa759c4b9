import os
import signal

import pytest
from distributed import Client, LocalCluster

import jaxrl_cont as rl
from tests import long_sweep
from tests.cases import assert_same_bits, sweep
from tests.own import Corridor, TableQ
from tests.processes import python, stop_midway

SEVERAL_DEVICES = """
import jax
import jaxrl_cont as rl
from jaxrl_cont.engine import program
from tests.cases import assert_same_bits, sweep
from tests.own import Corridor, TableQ

def run(**options):
    results = sweep(rl.Experiment(Corridor(), TableQ(), episodes=20), seeds=13, width=2, **options)
    print(len({each.device for each in program._programs.values()}))
    return results

jax.config.update("jax_num_cpu_devices", 3)
assert_same_bits(run(devices=1), run())
"""


def test_several_devices_share_runs_that_do_not_divide_evenly():
    assert python("-c", SEVERAL_DEVICES).split() == ["1", "3"]


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def local():
    return long_sweep.run()


def test_a_class_from_a_notebook_runs_on_a_cluster_and_compiles_once(client):
    class Local(Corridor):
        def reset(self, key):
            return super().reset(key) + 1

    def programs():
        from jaxrl_cont.engine import program

        return len(set(program._programs.values()))

    experiment, before = rl.Experiment(Local(), TableQ(), episodes=20), client.run(programs)
    results = [
        sweep(experiment, {"agent.alpha": [0.1, 0.5]}, seeds=20, executor=each)
        for each in (client.get_executor(), None)
    ]
    assert_same_bits(*results)
    assert max(count - before[worker] for worker, count in client.run(programs).items()) == 1


def test_an_error_on_a_worker_arrives_with_its_cause(client):
    driver = os.getpid()

    class Homesick(Corridor):
        def reset(self, key):
            if os.getpid() != driver:
                raise FileNotFoundError("no map here")
            return super().reset(key)

    with pytest.raises(FileNotFoundError, match="no map here"):
        sweep(rl.Experiment(Homesick(), TableQ(), episodes=1), seeds=1, executor=client.get_executor())


@pytest.mark.slow
def test_a_killed_worker_changes_no_bit(client, local):
    victims = list(client.run(os.getpid).values())[:1]
    results = long_sweep.run(
        executor=client.get_executor(), callback=lambda _: victims and os.kill(victims.pop(), signal.SIGKILL)
    )
    assert not victims
    assert_same_bits(results, local)


@pytest.mark.slow
def test_a_killed_driver_goes_on(client, local, tmp_path):
    stop_midway(signal.SIGKILL, tmp_path / "out.nc", tmp_path / "saved", client.scheduler.address)
    assert_same_bits(long_sweep.run(executor=client.get_executor(), checkpoint=tmp_path / "saved"), local)

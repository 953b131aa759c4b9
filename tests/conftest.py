import signal

import hypothesis
import jax
import matplotlib
import pytest

import jaxrl_cont as rl

# A background job inherits an ignored Ctrl-C, and would pass that on to the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.use("Agg")
jax.config.update("jax_numpy_rank_promotion", "raise")
hypothesis.settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture
def compiles():
    """A list that grows by one with each compile."""
    seen = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def car():
    """A small experiment that many tests share, and with it one compiled program."""
    return rl.Experiment(rl.MountainCar(max_steps=300), rl.QLearning(rl.Triangular(9), alpha=0.3), episodes=60)


@pytest.fixture(scope="session")
def study(car):
    return rl.sweep(car, {"agent.gamma": [0.9, 0.99], "agent.alpha": [0.0, 0.1, 0.5]}, seeds=6, progress=False)

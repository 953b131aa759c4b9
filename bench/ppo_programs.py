"""PPO on CartPole in each library. Each function sets up, and returns one that trains and gives the mean return.

As a process: python -m bench.ppo_programs LIBRARY SEEDS [SETTINGS STEPS]. A library is imported only where it is used.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

STEPS = 500_000
# PureJaxRL's defaults, and those in Rejax's configs/gymnax/cartpole.yaml.
REJAX = {
    "workload": {"num_envs": 4, "num_steps": 128, "num_epochs": 4, "num_minibatches": 4, "learning_rate": 2.5e-4},
    "own": {"num_envs": 5, "num_steps": 100, "num_epochs": 5, "num_minibatches": 5, "learning_rate": 7.5e-4},
}


def experiment(settings: str, steps: int) -> Any:
    import jaxrl_cont as rl

    workload = rl.PPO(
        num_envs=4,
        rollout_steps=128,
        epochs=4,
        minibatches=4,
        learning_rate=rl.LinearSchedule(2.5e-4, 0),
        actor_layers=(64, 64),
        critic_layers=(64, 64),
        gamma=0.99,
        lam=0.95,
        entropy_weight=0.01,
        value_clip=0.2,
        bootstrap=False,
        normalize_observations=False,
        normalize_rewards=False,
    )
    return rl.Experiment(rl.CartPole(), workload if settings == "workload" else rl.PPO(), steps=steps)


def ours(seeds: int, settings: str = "workload", steps: int = STEPS) -> Callable[[], float]:
    import jaxrl_cont as rl

    return lambda: rl.sweep(experiment(settings, steps), seeds=seeds, progress=False).data.greedy_return.values.mean()


def rejax(seeds: int, settings: str = "workload", steps: int = STEPS, threads: int = 1) -> Callable[[], float]:
    """`jit(vmap(train))`, as its manual has it, with the same 5 greedy episodes as ours in place of its 128.

    It has no setting to anneal the learning rate.
    """
    import jax
    import numpy as np
    from rejax import PPO
    from rejax.evaluate import evaluate

    algorithm = PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "tanh"},
        max_grad_norm=0.5,
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        **REJAX[settings],
    )

    def score(own: Any, state: Any, key: jax.Array) -> Any:
        def greedy(observation: jax.Array, _: jax.Array) -> jax.Array:
            return own.actor.apply(state.actor_ts.params, observation[None], method="_action_dist").mode()[0]

        return evaluate(greedy, key, own.env, own.env_params, 5, 500)

    algorithm = algorithm.replace(eval_callback=score)
    keys = list(jax.random.split(jax.random.PRNGKey(0), seeds).reshape(threads, -1, 2))
    train, keys = (jax.vmap(algorithm.train), keys) if seeds > threads else (algorithm.train, [k[0] for k in keys])
    compiled = jax.jit(train).lower(keys[0]).compile()

    def run() -> float:
        with ThreadPoolExecutor(threads) as pool:
            return np.mean(list(pool.map(lambda share: np.asarray(compiled(share)[1][1]), keys)))

    return run


def rejax_threads(seeds: int, settings: str = "workload", steps: int = STEPS) -> Callable[[], float]:
    """The same, with a share of the seeds for each core."""
    import math

    import joblib

    return rejax(seeds, settings, steps, math.gcd(seeds, joblib.cpu_count()))


def stable_baselines3(seeds: int) -> Callable[[], float]:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    def run(seed: int) -> float:
        envs = make_vec_env("CartPole-v1", 4, seed)
        settings = {"n_steps": 128, "batch_size": 128, "n_epochs": 4, "ent_coef": 0.01, "vf_coef": 0.25}
        model = PPO("MlpPolicy", envs, lambda left: 2.5e-4 * left, **settings, clip_range_vf=0.2, seed=seed)
        return evaluate_policy(model.learn(STEPS), envs, 5)[0]

    return lambda: sum(map(run, range(seeds))) / seeds


if __name__ == "__main__":
    library, *arguments = (int(word) if word.isdigit() else word for word in sys.argv[1:])
    print(globals()[library](*arguments)())

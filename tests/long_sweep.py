"""A sweep in a process of its own, for tests that stop it: python -m tests.long_sweep OUT [CHECKPOINT [SCHEDULER]]."""

import sys

import jaxrl_cont as rl
from tests.own import Corridor


class Windy(Corridor):
    def step(self, key, state, action):
        return super().step(key, state, action ^ (rl.Discrete(10).sample(key) == 0))


AGENTS = {
    "sarsa": rl.Sarsa(rl.Tiles(2, 4), epsilon=rl.LinearSchedule(0.5, 0.01)),
    "ppo": rl.PPO(4, 32, 2, 2, actor_layers=(8,), critic_layers=(8,), normalize_observations=True),
}


def run(**options):
    grid = {("agent", "steps"): {name: (agent, 1_500_000) for name, agent in AGENTS.items()}}
    return rl.sweep(rl.Experiment(Windy(), rl.Sarsa(), steps=1), grid, seeds=3, progress=False, **options)


if __name__ == "__main__":
    out, checkpoint, scheduler = [*sys.argv[1:], None, None][:3]
    executor = None
    if scheduler:
        from distributed import Client

        executor = Client(scheduler).get_executor()
    run(checkpoint=checkpoint, executor=executor, callback=lambda each: print(each.steps, flush=True)).save(out)

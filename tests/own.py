"""Parts as a user writes them, outside the package."""

import flax.linen as nn
import jax
import jax.numpy as jnp

import jaxrl_cont as rl


class Corridor(rl.Environment):
    """Walk right to the end, at −1 a step."""

    length: float = 5.0
    max_steps: int = 30

    @property
    def observation_space(self):
        return rl.Box(0, self.length)

    @property
    def action_space(self):
        return rl.Discrete(2)

    def reset(self, key):
        return jnp.zeros(1)

    def step(self, key, state, action):
        state = jnp.clip(state + 2.0 * action - 1, 0, self.length)
        return rl.Step(state, -1.0, state[0] >= self.length, {"turns_back": action == 0})


class Bins(rl.Basis):
    count: int = 6

    def shape(self, dimensions):
        return (self.count,) * dimensions

    def features(self, point):
        cell = jnp.minimum((point * self.count).astype(int), self.count - 1)
        return rl.Features(jnp.ravel_multi_index(tuple(cell), self.shape(len(point)), mode="clip")[None], jnp.ones(1))


class TableQ(rl.Agent):
    """Tabular Q-learning on the first observation, rounded."""

    alpha: float = 0.5

    def init(self, key):
        return jnp.zeros((8, self.action_space.n))

    def values(self, table, observation):
        return table[observation[0].astype(int)]

    def greedy(self, table, observation, key):
        return jnp.argmax(self.values(table, observation))

    def act(self, table, observation, key):
        return jnp.argmax(self.values(table, observation) + 0.01 * jax.random.normal(key, table.shape[1:])), None

    def update(self, table, t, key):
        target = t.reward + ~t.terminated * self.values(table, t.next_observation).max()
        error = target - self.values(table, t.observation)[t.action]
        return table.at[t.observation[0].astype(int), t.action].add(t.valid * self.alpha * error), {"td_error": error}


class Recorder(rl.Agent):
    """Always takes action 1, and keeps the first 32 transitions that it is shown."""

    schedule: object = None

    @property
    def rollout(self):
        return self.schedule and rl.Rollout(self.schedule)

    def init(self, key):
        return jnp.zeros((32, 2 * self.observation_space.size + 3)), jnp.zeros((), int)

    def act(self, state, observation, key):
        return jnp.ones((), int), None

    def greedy(self, state, observation, key):
        return jnp.ones((), int)

    def update(self, state, t, key):
        (rows, count), valid = state, t.valid.ravel()
        fields = (t.observation, t.next_observation, t.reward, t.terminated, t.truncated)
        new = jnp.hstack([x.reshape(len(valid), -1).astype(float) for x in fields])
        places = jnp.where(valid, count + jnp.cumsum(valid) - 1, len(rows))
        return (rows.at[places].set(new, mode="drop"), count + valid.sum()), {}


class Idle(rl.Environment):
    """Actions do nothing. An episode lasts `short` or `long` steps at even odds, and each step pays `reward`."""

    short: float = 1.0
    long: float = 100.0
    reward: float = 1.0

    @property
    def observation_space(self):
        return rl.Box(0, 1)

    @property
    def action_space(self):
        return rl.Discrete(2)

    def reset(self, key):
        return jnp.where(rl.Discrete(2).sample(key), self.long, self.short).astype(jnp.int32)

    def observe(self, left):
        return jnp.zeros(1)

    def step(self, key, left, action):
        return rl.Step(left - 1, self.reward, left == 1)


class Counter(rl.Agent):
    """Takes action 0 for `switch` steps, and action 1 from then on. With `envs`, it updates after 8 steps in each."""

    switch: float = 0.0
    envs: int = 0

    @property
    def rollout(self):
        return rl.Rollout(8, self.envs) if self.envs else None

    def init(self, key):
        return jnp.zeros((), jnp.int32)

    def greedy(self, steps, observation, key):
        return (steps >= self.switch).astype(int)

    def act(self, steps, observation, key):
        return self.greedy(steps, observation, key), None

    def update(self, steps, t, key):
        return steps + t.valid.sum(dtype=jnp.int32), {}


class Body(nn.Module):
    activation: object = nn.relu

    @nn.compact
    def __call__(self, x):
        return self.activation(nn.Dense(8)(x))

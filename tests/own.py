"""Parts as a user writes them, outside the package."""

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

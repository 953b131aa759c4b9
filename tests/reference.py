"""Features and update rules in plain NumPy, written from the textbook and sharing no code with the package."""

import functools
import itertools

import numpy as np

import jaxrl_cont as rl


def features(basis, point):
    """Dense features of a point in the unit cube, and the factor on each one's step size."""
    if isinstance(basis, rl.Fourier):
        orders = np.broadcast_to(basis.order, len(point))
        waves = np.array(list(itertools.product(*(range(order + 1) for order in orders))))
        return np.cos(np.pi * waves @ point), 1 / np.maximum(1, np.linalg.norm(waves, axis=1) * basis.scaled)
    if isinstance(basis, rl.Tiles):
        tiles = np.broadcast_to(basis.tiles, len(point))
        active = np.zeros((basis.tilings, *(tiles + 1)))
        odd = np.arange(1, 1000, 2)
        strides = (odd if basis.offsets == "odd" else odd[np.gcd(odd, basis.tilings) == 1])[: len(point)]
        for tiling in range(basis.tilings):
            shift = tiling * strides % basis.tilings / basis.tilings
            active[(tiling, *np.floor(point * tiles + shift).astype(int))] = 1
        return active.ravel(), 1
    kernels = []
    for x, n in zip(point, np.broadcast_to(basis.n, len(point)), strict=True):
        distance, spacing = np.abs(x - np.linspace(0, 1, n)), 1 / (n - 1)
        if isinstance(basis, rl.RBF):
            kernels.append(np.exp(-(distance**2) / (2 * (basis.width * spacing) ** 2)))
        else:
            kernels.append(np.maximum(0, 1 - distance / spacing))
    products = functools.reduce(np.kron, kernels)
    return products / (products.sum() if getattr(basis, "normalized", False) else 1), 1


def unit(space, point):
    return np.clip((np.asarray(point, float) - space.low) / (space.high - space.low), 0, 1)


def state_action_features(agent, env, observation):
    """[actions, features], and the step sizes."""
    x, sizes = features(agent.basis, unit(env.observation_space, observation))
    space = env.action_space
    if isinstance(space, rl.Discrete) or agent.action_features == "separate":
        count = space.n if isinstance(space, rl.Discrete) else len(space.candidates)
        return np.kron(np.eye(count), x), np.tile(np.broadcast_to(sizes, x.shape), count)
    point = unit(env.observation_space, observation)
    return np.array([features(agent.basis, np.r_[point, unit(space, a)])[0] for a in space.candidates]), 1


def td_step(w, z, x, sizes, error, alpha, decay, trace, drift):
    """Sutton and Barto's (12.5), (12.12) and true online form. Returns the new weights and trace."""
    z = decay * z
    if trace == "replacing":
        z = np.maximum(z, sizes * x)
    elif trace == "true_online":
        z = z + (1 - alpha * z @ x) * sizes * x
        return w + alpha * (error + drift) * z - alpha * drift * sizes * x, z
    else:
        z = z + sizes * x
    return w + alpha * error * z, z


def control(agent, env, transitions, choices, next_choices):
    """Q-learning, SARSA or Profit Sharing on given transitions. Returns the values as a function."""
    phi = functools.partial(state_action_features, agent, env)
    w = np.full(phi(transitions[0].observation)[0].shape[1], getattr(agent, "initial_weight", 0.0))
    z, old = 0 * w, 0.0
    for t, a, next_a in zip(transitions, choices, next_choices, strict=True):
        (x, sizes), z = phi(t.observation), z * (t.time > 0)
        if isinstance(agent, rl.ProfitSharing):
            z = (0.9 if agent.ratio is None else agent.ratio) * z + sizes * x[a]
            w = w + agent.alpha * t.reward * z
            continue
        q, next_q = x @ w, phi(t.next_observation)[0] @ w
        following = next_q[next_a] if isinstance(agent, rl.Sarsa) else next_q.max()
        if isinstance(agent, rl.QLearning) and q[a] < q.max() - 1e-9:
            z = 0 * z
        error = t.reward + (0 if t.terminated else agent.gamma * following) - q[a]
        drift = q[a] - old if t.time else 0
        (w, z), old = (
            td_step(w, z, x[a], sizes, error, agent.alpha, agent.gamma * agent.lam, agent.trace, drift),
            following,
        )
    return lambda observation: phi(observation)[0] @ w


def prediction(agent, env, transitions):
    """TD(λ). Returns the values as a function, and each step's δ."""

    def phi(observation):
        return features(agent.basis, unit(env.observation_space, observation))

    w = np.full(len(phi(transitions[0].observation)[0]), agent.initial_weight)
    z, old, errors, trace = 0 * w, 0.0, [], getattr(agent, "trace", "accumulating")
    for t in transitions:
        (x, sizes), following = phi(t.observation), phi(t.next_observation)[0] @ w
        errors.append(t.reward + (0 if t.terminated else agent.gamma * following) - x @ w)
        drift, decay = (x @ w - old, agent.gamma * agent.lam) if t.time else (0, 0)
        (w, z), old = td_step(w, z, x, sizes, errors[-1], agent.alpha, decay, trace, drift), following
    return lambda observation: np.array([phi(observation)[0] @ w]), errors


def actor(agent, env, transitions, errors, deviations):
    """The actor's weights [features, outputs], given the critic's errors."""
    space, theta, z = env.action_space, 0, 0
    for t, error, deviation in zip(transitions, errors, deviations, strict=True):
        x, sizes = features(agent.basis, unit(env.observation_space, t.observation))
        if isinstance(space, rl.Discrete):
            preferences = np.exp(x @ (theta + np.zeros((len(x), space.n))))
            deviation = np.eye(space.n)[t.action] - preferences / preferences.sum()
        z = agent.gamma * agent.lam * z * (t.time > 0) + np.outer(sizes * x, deviation)
        theta = theta + agent.actor_alpha * error * z
    return theta

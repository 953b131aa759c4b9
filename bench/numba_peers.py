"""The linear learners as a competent user writes them in Numba: float32 loops that skip zero features."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

F = np.float32
TINY = F(1e-7)  # smaller features are lost in float32 sums, and their products would be slow subnormal numbers


@njit(fastmath=True, inline="always")
def _features(x, extent, n, gaussian, out):
    position = x * F(n - 1) / extent
    for i in range(n):
        distance = position - F(i)
        value = np.exp(F(-2) * distance * distance) if gaussian else F(1) - abs(distance)
        out[i] = value if value > TINY else 0


@njit(fastmath=True, inline="always")
def _values(weights, fx, fy, action_features, contracted, q):
    contracted[:] = 0
    for i in range(len(fx)):
        for j in range(len(fy)):
            feature = fx[i] * fy[j]
            if feature > TINY:
                for k in range(len(contracted)):
                    contracted[k] += feature * weights[i, j, k]
    q[:] = 0
    for k in range(len(contracted)):
        for a in range(len(q)):
            q[a] += contracted[k] * action_features[k, a]


@njit(fastmath=True, nogil=True)
def puddle_world_run(n, gaussian, seed, episodes, max_steps):
    """One run of the paper's Q-learning. Returns the steps taken and each episode's length."""
    np.random.seed(seed)
    fx, fy, gx, gy = np.empty(n, F), np.empty(n, F), np.empty(n, F), np.empty(n, F)
    moves, action_features = np.empty((16, 2), F), np.empty((n * n, 16), F)
    for a in range(16):
        heading, distance = F(a // 2 * np.pi / 4), F(0.5 + 0.5 * (a % 2))
        moves[a] = distance * np.cos(heading), distance * np.sin(heading)
        _features(heading, F(2 * np.pi), n, gaussian, fx)
        _features(distance, F(1), n, gaussian, fy)
        action_features[:, a] = np.outer(fx, fy).ravel()
    by_action = action_features.T.copy()
    weights = np.random.random((n, n, n * n)).astype(F)
    contracted, q, next_q = np.empty(n * n, F), np.empty(16, F), np.empty(16, F)
    lengths, steps = np.full(episodes, np.nan), 0
    for episode in range(episodes):
        x, y, length, goal = F(1), F(1), 0, False
        _features(x, F(10), n, gaussian, fx)
        _features(y, F(10), n, gaussian, fy)
        while not goal and length < 10_000:
            if steps == max_steps:
                return steps, lengths
            _values(weights, fx, fy, action_features, contracted, q)
            a = np.random.randint(16) if np.random.random() < 0.1 else np.argmax(q)
            new_x, new_y = x + moves[a, 0], y + moves[a, 1]
            if -1e-4 <= new_x <= 10.0001 and -1e-4 <= new_y <= 10.0001:
                x, y = new_x, new_y
            goal = x >= 8.9999 and y >= 8.9999
            _features(x, F(10), n, gaussian, gx)
            _features(y, F(10), n, gaussian, gy)
            if goal:
                target = F(10_000)
            else:
                _values(weights, gx, gy, action_features, contracted, next_q)
                pond = 4.0001 < x < 5.9999 and 4.0001 < y < 5.9999
                target = F(-100 if pond else 0) + F(0.9) * next_q.max()
            step = F(0.001) * (target - q[a])
            for i in range(n):
                for j in range(n):
                    feature = fx[i] * fy[j]
                    if feature > TINY:
                        for k in range(n * n):
                            weights[i, j, k] += step * feature * by_action[a, k]
            fx, gx, fy, gy = gx, fx, gy, fy
            length, steps = length + 1, steps + 1
        lengths[episode] = length
    return steps, lengths


def on_all_cores(function, arguments, cores):
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(lambda each: function(*each), arguments))

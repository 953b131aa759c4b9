"""The linear learners as a competent user writes them in Numba: float32 loops that skip zero features."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

F = np.float32
MOVES = 16
TINY = F(1e-7)  # smaller features are lost in float32 sums, and their products would be slow subnormal numbers


@njit(fastmath=True, inline="always")
def _kernels(x, extent, n, gaussian, out):
    """Fills `out`, and returns the range of its entries that are not zero."""
    position = x * F(n - 1) / extent
    first, last = (0, n) if gaussian else (min(int(position), n - 2), min(int(position), n - 2) + 2)
    for i in range(first, last):
        distance = position - F(i)
        out[i] = np.exp(F(-2) * distance * distance) if gaussian else max(F(0), F(1) - abs(distance))
    return first, last


@njit(fastmath=True, inline="always")
def _features(x, y, width, height, n, gaussian, fx, fy, index, value):
    """Lists the products that are not zero, and returns their count."""
    first_x, last_x = _kernels(x, width, n, gaussian, fx)
    first_y, last_y = _kernels(y, height, n, gaussian, fy)
    count = 0
    for i in range(first_x, last_x):
        for j in range(first_y, last_y):
            if fx[i] * fy[j] > TINY:
                index[count], value[count] = i * n + j, fx[i] * fy[j]
                count += 1
    return count


@njit(fastmath=True, inline="always")
def _values(weights, index, value, count, action_features, contracted, q):
    for k in range(len(contracted)):
        contracted[k] = 0
    for i in range(count):
        row, feature = index[i], value[i]
        for k in range(len(contracted)):
            contracted[k] += feature * weights[row, k]
    for a in range(MOVES):
        q[a] = 0
    for k in range(len(contracted)):
        weight = contracted[k]
        for a in range(MOVES):
            q[a] += weight * action_features[k, a]


@njit(fastmath=True, nogil=True, error_model="numpy")
def puddle_world_run(n, gaussian, seed, episodes, max_steps):
    """One run of the paper's Q-learning. Returns the steps taken and each episode's length."""
    np.random.seed(seed)
    fx, fy = np.empty(n, F), np.empty(n, F)
    index, value = np.empty((2, n * n), np.uint32), np.empty((2, n * n), F)
    here, x_here, there, x_there = index[0], value[0], index[1], value[1]
    moves, action_features = np.empty((MOVES, 2), F), np.zeros((n * n, MOVES), F)
    for a in range(MOVES):
        heading, distance = F(a // 2 * np.pi / 4), F(0.5 + 0.5 * (a % 2))
        moves[a] = distance * np.cos(heading), distance * np.sin(heading)
        for i in range(_features(heading, distance, F(2 * np.pi), F(1), n, gaussian, fx, fy, here, x_here)):
            action_features[here[i], a] = x_here[i]
    by_action = action_features.T.copy()
    weights = np.random.random((n * n, n * n)).astype(F)
    contracted, q, next_q = np.empty(n * n, F), np.empty(MOVES, F), np.empty(MOVES, F)
    lengths, steps = np.full(episodes, np.nan), 0
    for episode in range(episodes):
        x, y, length, goal = F(1), F(1), 0, False
        count = _features(x, y, F(10), F(10), n, gaussian, fx, fy, here, x_here)
        while not goal and length < 10_000:
            if steps == max_steps:
                return steps, lengths
            _values(weights, here, x_here, count, action_features, contracted, q)
            a = 0
            if np.random.random() < 0.1:
                a = np.random.randint(MOVES)
            else:
                for other in range(MOVES):
                    a = other if q[other] > q[a] else a
            new_x, new_y = x + moves[a, 0], y + moves[a, 1]
            if -1e-4 <= new_x <= 10.0001 and -1e-4 <= new_y <= 10.0001:
                x, y = new_x, new_y
            goal = x >= 8.9999 and y >= 8.9999
            next_count = _features(x, y, F(10), F(10), n, gaussian, fx, fy, there, x_there)
            target = F(10_000)
            if not goal:
                _values(weights, there, x_there, next_count, action_features, contracted, next_q)
                best = next_q[0]
                for other in range(MOVES):
                    best = max(best, next_q[other])
                pond = 4.0001 < x < 5.9999 and 4.0001 < y < 5.9999
                target = F(-100 if pond else 0) + F(0.9) * best
            step = F(0.001) * (target - q[a])
            for i in range(count):
                row, change = here[i], step * x_here[i]
                for k in range(n * n):
                    weights[row, k] += change * by_action[a, k]
            for i in range(next_count):
                here[i], x_here[i] = there[i], x_there[i]
            count, length, steps = next_count, length + 1, steps + 1
        lengths[episode] = length
    return steps, lengths


@njit(fastmath=True, inline="always")
def _tiles(position, velocity, tilings, tiles, stride, out):
    x, y = (position + F(1.2)) * F(tiles / 1.8), (velocity + F(0.07)) * F(tiles / 0.14)
    for k in range(tilings):
        row, column = int(x + F(k) / F(tilings)), int(y + F(stride * k % tilings) / F(tilings))
        out[k] = (k * (tiles + 1) + row) * (tiles + 1) + column


@njit(fastmath=True, inline="always")
def _choose(weights, active, epsilon):
    """An ε-greedy action and its value."""
    explored = np.random.randint(3) if np.random.random() < epsilon else -1
    choice, best = 0, F(-1e30)
    for a in range(3):
        q = F(0)
        for feature in active:
            q += weights[3 * feature + a]
        if a == explored or (explored < 0 and q > best):
            choice, best = a, q
    return choice, best


@njit(fastmath=True, nogil=True, error_model="numpy")
def mountain_car_run(seed, episodes, max_steps, tilings, tiles, alpha, lam, epsilon, sparse):
    """SARSA(λ) with tiles, replacing traces and γ = 1. Returns the steps taken and each episode's length.

    If `sparse`, it keeps a list of the traces above TINY. Otherwise it passes over all weights, in vector registers.
    """
    np.random.seed(seed)
    size, alpha, lam = 3 * tilings * (tiles + 1) ** 2, F(alpha), F(lam)
    weights, traces = np.zeros(size, F), np.zeros(size, F)
    active, live, lengths = np.empty(tilings, np.uint32), np.empty(size, np.uint32), np.zeros(episodes)
    stride = 3  # as in `Tiles`, the second axis takes the next odd number that is coprime to `tilings`
    while math.gcd(stride, tilings) > 1:
        stride += 2
    for episode in range(episodes):
        position, velocity, count, length, goal = F(np.random.uniform(-0.6, -0.4)), F(0), 0, 0, False
        traces[:] = 0
        _tiles(position, velocity, tilings, tiles, stride, active)
        action, _ = _choose(weights, active, epsilon)
        while not goal and length < max_steps:
            error = F(-1)
            for feature in active:
                place = 3 * feature + action
                if sparse and traces[place] == 0:
                    live[count], count = place, count + 1
                traces[place], error = 1, error - weights[place]
            velocity += F(action - 1) * F(0.001) - F(0.0025) * np.cos(F(3) * position)
            velocity = min(max(velocity, F(-0.07)), F(0.07))
            position = min(max(position + velocity, F(-1.2)), F(0.6))
            velocity = F(0) if position <= F(-1.2) and velocity < 0 else velocity
            goal, length = position >= 0.5 and velocity >= 0, length + 1
            if not goal:
                _tiles(position, velocity, tilings, tiles, stride, active)
                action, following = _choose(weights, active, epsilon)
                error += following
            step = alpha * error
            if sparse:
                kept = 0
                for i in range(count):
                    place = live[i]
                    weights[place] += step * traces[place]
                    traces[place] = lam * traces[place] if traces[place] > TINY else 0
                    live[kept], kept = place, kept + (traces[place] > 0)
                count = kept
            else:
                for place in range(size):
                    weights[place] += step * traces[place]
                    traces[place] = lam * traces[place] if traces[place] > TINY else F(0)
        lengths[episode] = length
    return int(lengths.sum()), lengths


def on_all_cores(function, arguments, cores):
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(lambda each: function(*each), arguments))

"""PPO beside Rejax and Stable-Baselines3."""

import functools
from collections.abc import Iterator

import jaxrl_cont as rl
from bench import ppo_programs as programs
from bench.timing import Row, once, process, row, side_by_side

REJAX = {"rejax": "Rejax", "rejax_threads": "Rejax, a thread for each core"}
BUDGETS = (10_000, 20_000, 30_000, 50_000, 100_000, 200_000, 500_000)


def whole_process(library: str, *arguments: object) -> functools.partial:
    return functools.partial(process, "-W", "ignore", "-m", "bench.ppo_programs", library, *arguments)


def workload() -> Iterator[Row]:
    for seeds, peers in ((16, REJAX), (1, {"rejax": "Rejax"})):
        work = f"PPO workload, {seeds} seed{'s' * (seeds > 1)}"
        whole = side_by_side(*(whole_process(each, seeds) for each in ("ours", *peers)), warm_up=False)
        warm = side_by_side(*(getattr(programs, each)(seeds) for each in ("ours", *peers)))
        for how, ((ours, score), *others) in (("whole process", whole), ("compiled", warm)):
            for peer, (theirs, their_score) in zip(peers.values(), others, strict=True):
                target = 2 if seeds > 1 or how != "compiled" else None
                yield row(f"{work}, {how}", peer, "s", ours, theirs, target, returns=(float(score), float(their_score)))


def stable_baselines() -> Iterator[Row]:
    both = side_by_side(whole_process("ours", 1), whole_process("stable_baselines3", 1), repeats=1, warm_up=False)
    (ours, theirs), returns = zip(*both, strict=True)
    yield row("PPO workload, 1 seed, whole process", "Stable-Baselines3", "s", ours, theirs, 15, returns=returns)


def time_to_solve() -> Iterator[Row]:
    """Each library gets the least of BUDGETS after which its 16 seeds score 475 on average."""

    def least(library: str, settings: str) -> int:
        make = functools.partial(getattr(programs, library), 16, settings)
        return next((steps for steps in BUDGETS if make(steps)() >= 475), BUDGETS[-1])

    # Rejax's two settings cost about the same for each step, so the one that needs fewer is the faster.
    steps, settings = min((least("rejax_threads", settings), settings) for settings in programs.REJAX)
    own = least("ours", "defaults")
    runs = [("ours", 16, "defaults", own), *((library, 16, settings, steps) for library in REJAX)]
    whole = side_by_side(*(whole_process(*run) for run in runs), warm_up=False)
    warm = side_by_side(*(getattr(programs, library)(*rest) for library, *rest in runs))
    for how, ((ours, _), *others) in (("whole process", whole), ("compiled", warm)):
        for peer, (theirs, _) in zip(REJAX.values(), others, strict=True):
            yield row(
                f"16 seeds to a return of 475, {how}", peer, "s", ours, theirs, 4, steps=(own, steps), settings=settings
            )


def paper() -> Iterator[Row]:
    seconds, results = once(lambda: rl.sweep(*rl.presets.compound_ppo(), seeds=20, progress=False))
    yield {
        "work": "The paper's PPO grid, with its compile",
        "unit": "s",
        "ours": seconds,
        "steps": int(results.data.steps.sum()),
    }

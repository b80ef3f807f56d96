"""`worst_case` against PEPit, at equal accuracy. Run it alone with `python benchmarks/worst.py`.

PEPit is given its own steps and examples, and the fastest of three solver settings that comes within 1e-4.
"""

import warnings
from collections.abc import Callable
from functools import partial, partialmethod
from time import process_time
from typing import Any
from unittest.mock import patch

from PEPit import PEP
from PEPit.examples.online_learning import wc_online_frank_wolfe
from PEPit.functions import ConvexIndicatorFunction, ConvexLipschitzFunction
from PEPit.primitive_steps import inexact_proximal_step, proximal_step

import regretlab as rl

ACCURACY, TARGET = 1e-4, 2.0
SETTINGS = {"SCS": {"solver": "SCS"}, "SCS 1e-6": {"solver": "SCS", "eps": 1e-6}, "Clarabel": {"solver": "CLARABEL"}}


class Momentum(rl.Learner):
    def pose(self, round: rl.Round) -> rl.Subproblem:
        speed = round.state["speed"] = (round.state.get("speed", 0.0) + round.gradient) / 2
        return rl.Subproblem(self.domain, self.rate(round.t) * speed - round.point, a=1)


def optimistic(domain: rl.Set, eta: float) -> rl.Learner:
    return rl.Optimistic(rl.MirrorDescent(domain, eta=eta))


JOBS = {
    "IOL, T = 5, delta = 0.01": (rl.IOL, 5, rl.Power(0.01, 0)),
    "IOL, T = 8, delta = 0.1/t^2": (rl.IOL, 8, rl.Power(0.1, -2)),
    "IOL, T = 10": (rl.IOL, 10, None),
    "FTRL, T = 7": (rl.FTRL, 7, None),
    "mirror descent, T = 15": (rl.MirrorDescent, 15, None),
    "momentum, T = 10": (Momentum, 10, None),
    "Optimistic, T = 10": (optimistic, 10, None),
    "online Frank-Wolfe, T = 2": (rl.OnlineFrankWolfe, 2, None),
    "online Frank-Wolfe, T = 10": (rl.OnlineFrankWolfe, 10, None),
}


def ours(family: Any, rounds: int, delta: rl.Power | None) -> float:
    eta = None if family is rl.OnlineFrankWolfe else rounds**-0.5
    return rl.worst_case(family(rl.AnySet(1), eta=eta), rounds, delta=delta or 0).upper


def pepit(family: Any, rounds: int, delta: rl.Power | None, **settings: Any) -> float:
    """The same regret in PEPit's language, with L = D = 1 and eta = 1/sqrt(T). Frank-Wolfe has its own rate."""
    if family is rl.OnlineFrankWolfe:
        with patch.object(PEP, "solve", partialmethod(PEP.solve, **settings)), warnings.catch_warnings(action="ignore"):
            return wc_online_frank_wolfe(1, 1, rounds, solver=settings["solver"], verbose=-1)[0]
    problem, eta = PEP(), rounds**-0.5
    losses = [problem.declare_function(ConvexLipschitzFunction, M=1) for _ in range(rounds)]
    inside = history = problem.declare_function(ConvexIndicatorFunction, D=1)
    start, comparator = problem.set_initial_point(), problem.set_initial_point()
    w, regret = start, inside(start) - inside(comparator)
    speed = hint = 0 * start
    for t, loss in enumerate(losses, 1):
        gradient, value = loss.oracle(w)
        regret += value - loss(comparator)
        history = history + loss
        if t == rounds:
            break
        if family is rl.MirrorDescent:
            w = proximal_step(w - eta * gradient, inside, 1)[0]
        elif family is Momentum:
            speed = (speed + gradient) / 2
            w = proximal_step(w - eta * speed, inside, 1)[0]
        elif family is optimistic:
            w, hint = proximal_step(w - eta * (2 * gradient - hint), inside, 1)[0], gradient
        elif family is rl.FTRL:
            w = proximal_step(start, history, eta)[0]
        elif delta is None:
            w = proximal_step(w, loss + inside, eta)[0]
        else:
            w, *_, gap = inexact_proximal_step(w, loss + inside, eta, opt="PD_gapI")
            problem.add_constraint(gap <= float(delta(t)))
    problem.set_performance_metric(regret)
    with warnings.catch_warnings(action="ignore"):
        return problem.solve(verbose=0, **settings)


def timed(run: Callable[[], float]) -> tuple[float, float]:
    """The least CPU time of up to three runs, and the value. A run of over a second is not repeated."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 1:
        began, value = process_time(), run()
        times.append(process_time() - began)
    return min(times), value


def rows() -> list[tuple[str, str, float, float, float]]:
    """(job, baseline, the baseline's seconds, ours, the target ratio) for each job."""
    found = []
    ours(*next(iter(JOBS.values())))  # It may have kernels to compile.
    for job, arguments in JOBS.items():
        seconds, value = timed(partial(ours, *arguments))
        tries = {name: timed(partial(pepit, *arguments, **settings)) for name, settings in SETTINGS.items()}
        accurate = {name: took for name, (took, theirs) in tries.items() if abs(theirs - value) <= ACCURACY}
        if not accurate:
            raise RuntimeError(f"{job}: PEPit gives {tries}, and none is within {ACCURACY} of {value}")
        best = min(accurate, key=accurate.__getitem__)
        found.append((f"worst case: {job}", f"PEPit ({best})", accurate[best], seconds, TARGET))
    return found


if __name__ == "__main__":
    for job, baseline, theirs, seconds, target in rows():
        print(f"{job:42} {baseline:18} {theirs:7.3f} s {seconds:7.3f} s {theirs / seconds:6.1f}x (target {target:g}x)")

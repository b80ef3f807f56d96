"""The main jobs, each beside its best baseline."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import by_hand
import cvxpy as cp
import numpy as np
import peers
from timing import Row, best, examples, prices

import regretlab as rl

SOLVERS = ("clarabel", "scs", "ecos")


def ball(w: cp.Variable) -> list[cp.Constraint]:
    return [cp.norm(w) <= 1]


def custom_game(rounds: int, dim: int, solver: str, delta: float) -> None:
    X, y = examples(rounds, dim, "Huber")
    losses = rl.losses.Custom(lambda w, x, y: cp.huber(x @ w - y), x=X, y=y)
    rl.play(rl.IOL(rl.Ball(dim), eta=0.05), losses, oracle=rl.Oracle(solver, delta))


def conic() -> Iterator[Row]:
    for dim, target in (10, 4), (100, 2):
        name, theirs = by_hand.reused("Huber", ball, *examples(300, dim, "Huber"), 0.1)
        for solver, delta in [*((solver, 1e-6) for solver in SOLVERS), ("clarabel", 0)]:
            ours = best(partial(custom_game, 1000, dim, solver, delta), 1000)
            yield Row(f"IOL, Custom Huber, {solver}, δ = {delta:g}, d = {dim}", name, theirs, ours, target)
    X, y = examples(10_000, 10, "Huber")
    theirs = peers.generated(by_hand.step_problem("Huber", ball, 10, 0.1), "Huber", X, y)
    # A new process, so that nothing is compiled yet. As for the baseline, imports are not counted.
    job = "lambda: targets.custom_game(10_000, 10, 'clarabel', 1e-6)"
    script = f"import targets, timing; targets.rl.play; print(timing.once({job}))"
    ours = float(subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent))
    yield Row("The same, clarabel, d = 10, T = 10,000, set-up included", "cvxpygen, QOCO", theirs / 1e4, ours / 1e4, 5)


def implicit() -> Iterator[Row]:
    X, y = examples(100_000, 10)
    ours = best(partial(rl.play, rl.IOL(rl.Ball(10), eta=0.1), rl.losses.Hinge(X, y)), len(X))
    yield Row("IOL, hinge, ball, d = 10", *by_hand.reused("Hinge", ball, X[:300], y[:300], 0.1), ours, 500)


def linearised() -> Iterator[Row]:
    for rounds, dim in (200_000, 10), (5000, 1000):
        X, y = examples(rounds, dim)
        logistic, eta, l1, few = rl.losses.Logistic(X, y), 0.001, 0.01, rounds // 10
        jobs = {
            "l1-RDA": (
                rl.RDA(rl.Space(dim), beta=rl.Power(100, 0.5), penalty=rl.L1(l1)),
                partial(by_hand.rda, X, y, l1),
                (l1, True),
            ),
            "l1-COMiD": (
                rl.COMiD(rl.Space(dim), eta=eta, penalty=rl.L1(l1)),
                partial(by_hand.comid, X, y, eta, l1),
                (l1, False),
            ),
            # Neither peer projects, so their plain gradient step stands in.
            "Projected gradient": (
                rl.MirrorDescent(rl.Ball(dim), eta=eta),
                partial(by_hand.projected, X, y, eta),
                (0,),
            ),
            "Hedge": (
                rl.MirrorDescent(rl.Simplex(dim), eta=eta, regularizer=rl.Entropy()),
                partial(by_hand.hedge, X, eta),
                None,
            ),
        }
        for job, (learner, loop, options) in jobs.items():
            game = partial(rl.play, learner, rl.losses.Linear(X) if job == "Hedge" else logistic)
            np.testing.assert_allclose(game().iterates[1:], loop(), atol=1e-9)
            times = {"NumPy loop": best(loop, rounds, 2)}
            if options:
                times["river"] = peers.river(X[:few], y[:few], *options)
                times["Vowpal Wabbit"] = peers.vowpal(X, y, *options)
            name = min(times, key=times.__getitem__)
            yield Row(f"{job}, d = {dim:,}", name, times[name], best(game, rounds), 2)


def leaders() -> Iterator[Row]:
    X, y = examples(300, 10)
    for kind, target in ("Logistic", 200), ("Hinge", 30):
        ours = best(partial(rl.play, rl.FTRL(rl.Ball(10), eta=0.1), getattr(rl.losses, kind)(X, y)), 300, 10)
        yield Row(
            f"FTRL, {kind.lower()}, ball, d = 10, T = 300", *by_hand.rebuilt(kind, ball, X, y, 0.1, 10), ours, target
        )


def portfolio() -> Iterator[Row]:
    market, P = prices()

    def theirs() -> None:
        w = cp.Variable(P.shape[1])
        cp.Problem(cp.Maximize(cp.sum(cp.log(P @ w))), [w >= 0, cp.sum(w) == 1]).solve(cp.CLARABEL)

    def ours() -> None:
        assert rl.Oracle().solve(rl.Subproblem(rl.Simplex(P.shape[1]), losses=rl.losses.LogWealth(P))).gap <= 1e-8

    job = f"Best portfolio, {market}, 5,651 days, certified to 1e-8 (whole job)"
    yield Row(job, "CVXPY, CLARABEL", best(theirs, 1, 1), best(ours), 10)


def streams() -> Iterator[Row]:
    X, y = examples(20_000, 10)
    ready, rows = list(rl.losses.Logistic(X, y)), list(zip(X, y.tolist(), strict=True))
    learner, theirs = rl.COMiD(rl.Space(10), eta=0.01), peers.river(X, y, 0)

    def observe() -> None:
        player = rl.Player(learner)
        for loss in ready:
            player.observe(loss)

    def build_and_observe() -> None:
        player = rl.Player(learner)
        for x, label in rows:
            player.observe(rl.losses.Logistic(x, label))

    yield Row("Player.observe, d = 10", "river", theirs, best(observe, len(X)), 1)
    conversion = best(lambda: [dict(enumerate(x.tolist())) for x, _ in rows], len(X))
    yield Row(
        "The same, each side starting from a NumPy row",
        "river",
        theirs + conversion,
        best(build_and_observe, len(X)),
        1,
    )


def rows() -> Iterator[Row]:
    for section in conic, implicit, linearised, leaders, portfolio, streams:
        yield from section()

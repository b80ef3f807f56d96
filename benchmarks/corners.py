"""Every learner on every set, kind of loss and interface, at two sizes, so that no slow corner hides.

At the small size `play` meets every combination. Elsewhere the losses take turns, so that each learner still meets
every set, and each set every loss. `RandomizedHedge` solves nothing, so CVXPY has no job to match it.
Times are CPU time for the whole job.
"""

import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import by_hand
import cvxpy as cp
import numpy as np
from timing import examples

import regretlab as rl
from regretlab.algorithms.learner import Foresight
from regretlab.analysis.sweeps import measure
from regretlab.cli import main

SIZES = {"small": (9, 50), "large": (145, 300)}  # The dimension and the rounds.
ETA, BATCH, SAMPLED = 0.1, 4, 3
SOLVERS = cp.CLARABEL, cp.SCS, cp.ECOS, cp.OSQP
NAMED = "play on Clarabel"
KINDS = [*by_hand.FORMS, "Custom"]
UNTARGETED = ("Linear", "Quadratic", "LogWealth")
SETS = {
    "Ball": "ball:1",
    "Box": "box:0.3",
    "Simplex": "simplex",
    "L1Ball": "l1-ball:1",
    "Space": "space",
    "Polytope": "",
}


class Entrant(NamedTuple):
    """A learner, the problem that CVXPY would solve in its round, and its options on the command line.

    CVXPY's `step` may be a smaller job, such as a projection where the metric changes. The true one is `own_step`.
    """

    make: Callable[[Any], Any]
    step: str = "projection"
    command: str = ""
    sets: tuple[str, ...] = tuple(SETS)
    own_step: str = ""


BOUNDED = tuple(name for name in SETS if name != "Space")
LEARNERS = {
    "FTL": Entrant(rl.FTL, "history", "ftl", BOUNDED, own_step="mean_history"),
    "FTRL": Entrant(partial(rl.FTRL, eta=ETA), "history", f"ftrl --eta {ETA}", own_step="mean_history"),
    "IOL": Entrant(partial(rl.IOL, eta=ETA), "implicit", f"iol --eta {ETA}"),
    "RDA": Entrant(partial(rl.RDA, beta=np.sqrt), command="rda --beta sqrt(t)"),
    "COMiD": Entrant(partial(rl.COMiD, eta=lambda t: ETA / t**0.5), command=f"comid --eta {ETA}/sqrt(t)"),
    "MirrorDescent": Entrant(partial(rl.MirrorDescent, eta=ETA), command=f"mirror-descent --eta {ETA}"),
    "MixedBregmanFTRL": Entrant(partial(rl.MixedBregmanFTRL, eta=ETA), command=f"mixed-bregman-ftrl --eta {ETA}"),
    "AdaGrad": Entrant(partial(rl.AdaGrad, eta=ETA, ridge=1), command=f"adagrad --eta {ETA} --ridge 1"),
    "FTRLProximal": Entrant(partial(rl.FTRLProximal, eta=ETA, ridge=1), command=f"ftrl-proximal --eta {ETA} --ridge 1"),
    "OnlineNewtonStep": Entrant(
        partial(rl.OnlineNewtonStep, gamma=1, ridge=1),
        command="online-newton-step --gamma 1 --ridge 1",
        own_step="metric",
    ),
    "AdaHedge": Entrant(rl.AdaHedge, command="adahedge", sets=("Simplex",), own_step="entropy"),
    "CoinBetting": Entrant(partial(rl.CoinBetting, lipschitz=1e4), command="coin-betting --lipschitz 1e4"),
    "OnlineFrankWolfe": Entrant(
        partial(rl.OnlineFrankWolfe, eta=ETA, step=0.1), command="online-frank-wolfe --eta 0.1 --step 0.1", sets=BOUNDED
    ),
    "FixedShare": Entrant(
        partial(rl.FixedShare, eta=ETA, share=0.01), command="fixed-share", sets=("Simplex",), own_step="entropy"
    ),
    "Ader": Entrant(partial(rl.Ader, horizon=240, lipschitz=1e4), "experts", sets=BOUNDED),
    "Batched": Entrant(
        lambda domain: rl.Batched(rl.IOL(domain, eta=ETA), BATCH), "batch", f"iol --eta {ETA} --wrap batched:{BATCH}"
    ),
    "Optimistic": Entrant(
        lambda domain: rl.Optimistic(rl.FTRL(domain, eta=ETA, linearize=True)),
        command=f"ftrl --eta {ETA} --linearize --wrap optimistic",
    ),
    "Delayed": Entrant(
        lambda domain: rl.Delayed(rl.MirrorDescent(domain, eta=ETA), 3),
        command=f"mirror-descent --eta {ETA} --wrap delayed:3",
    ),
    "Exp3": Entrant(partial(rl.Exp3, eta=ETA), command=f"exp3 --eta {ETA}", sets=("Simplex",), own_step="entropy"),
    "TsallisINF": Entrant(rl.TsallisINF, command="tsallis-inf", sets=("Simplex",), own_step="tsallis"),
    "BanditGradient": Entrant(
        partial(rl.BanditGradient, eta=1e-3, exploration=0.05),
        command="bandit-gradient --eta 0.001 --exploration 0.05",
        sets=("Ball", "Box"),
    ),
}
EXPERTS = ("AdaHedge", "FixedShare", "Exp3", "TsallisINF")  # They take only linear losses.


def seconds(job: Callable[[], object]) -> float:
    began = process_time()
    job()
    return process_time() - began


def custom_loss(w: Any, x: Any, y: Any) -> cp.Expression:
    return cp.huber(x @ w - y) / 2


@dataclass(frozen=True)
class Corner:
    """A set and a kind of loss at one size, and the seconds that CVXPY takes there."""

    shape: str
    kind: str
    dim: int
    rounds: int
    solvers: tuple[str, ...] = SOLVERS

    @cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray]:
        X, y = examples(self.rounds, self.dim, self.kind, seed=17)
        return (1 / (1 + np.exp(X)) if self.kind == "Linear" else X), y  # Bandits need losses from 0 to 1.

    @cached_property
    def facets(self) -> np.ndarray:
        return np.vstack([np.random.default_rng(1).normal(size=(10, self.dim)), np.eye(self.dim), -np.eye(self.dim)])

    @property
    def form(self) -> str:
        return "Huber" if self.kind == "Custom" else self.kind

    def domain(self) -> Any:
        if self.shape == "Polytope":
            return rl.Polytope(self.facets, np.ones(len(self.facets)))
        return rl.Box(self.dim, -0.3, 0.3) if self.shape == "Box" else getattr(rl, self.shape)(self.dim)

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        return {
            "Ball": lambda: [cp.norm(w) <= 1],
            "Box": lambda: [w >= -0.3, w <= 0.3],
            "Simplex": lambda: [w >= 0, cp.sum(w) == 1],
            "L1Ball": lambda: [cp.norm1(w) <= 1],
            "Polytope": lambda: [self.facets @ w <= 1],
            "Space": list,
        }[self.shape]()

    def losses(self) -> Any:
        """New ones each time, so that no tracing and no comparator is reused."""
        X, y = self.data
        if self.kind == "Custom":
            return rl.losses.Custom(custom_loss, x=X, y=y)
        return getattr(rl.losses, self.kind)(*((X,) if self.kind in UNTARGETED else (X, y)))

    def fastest(self, job: Callable[[str], object]) -> float:
        """The job's time with the best solver at its default tolerances. A first run compiles the problem."""
        times = []
        for solver in self.solvers:
            try:
                times.append(min(seconds(partial(job, solver)) for _ in range(2)))
            except (cp.SolverError, ValueError):  # It cannot take this kind of problem.
                continue
        return min(times)

    def _reused(self, form: str) -> float:
        problem, (X, y) = by_hand.step_problem(form, self.constraints, self.dim, ETA), self.data
        return (
            self.fastest(lambda solver: by_hand.steps(problem, form, X[:SAMPLED], y[:SAMPLED], solver=solver)) / SAMPLED
        )

    def _rebuilt(self, rounds: int, ridge: float) -> float:
        X, y = self.data
        rows = by_hand.signed_rows(self.form, X, y)[:rounds]

        def solve(solver: str) -> None:
            w = cp.Variable(self.dim)
            loss = by_hand.FORMS[self.form](w, rows, y[:rounds])
            objective = loss + ridge * cp.sum_squares(w) if ridge else loss
            cp.Problem(cp.Minimize(objective), self.constraints(w)).solve(solver)

        return self.fastest(solve)

    def _mirror(self, regularizer: Callable[[cp.Variable], cp.Expression]) -> float:
        w, theta = cp.Variable(self.dim), cp.Parameter(self.dim)
        problem = cp.Problem(cp.Minimize(theta @ w + regularizer(w)), self.constraints(w))

        def solve(solver: str) -> None:
            for x in self.data[0][:SAMPLED]:
                theta.value = x
                problem.solve(solver)

        return self.fastest(solve) / SAMPLED

    @cached_property
    def entropy(self) -> float:
        return self._mirror(lambda w: -cp.sum(cp.entr(w)))

    @cached_property
    def tsallis(self) -> float:
        return self._mirror(lambda w: -cp.sum(cp.sqrt(w)))

    @cached_property
    def metric(self) -> float:
        """Each round has a new matrix: as a parameter, by its factor; or as a constant, in a new problem."""
        X = self.data[0]
        matrices = [np.eye(self.dim) + X[:t].T @ X[:t] for t in self.rounds // 2 + np.arange(SAMPLED)]
        w, theta, factor = cp.Variable(self.dim), cp.Parameter(self.dim), cp.Parameter((self.dim, self.dim))
        problem = cp.Problem(cp.Minimize(theta @ w + cp.sum_squares(factor @ w) / 2), self.constraints(w))

        def reuse(solver: str) -> None:
            for Q, x in zip(matrices, X, strict=False):
                factor.value, theta.value = np.linalg.cholesky(Q).T, x
                problem.solve(solver)

        def rebuild(solver: str) -> None:
            for Q, x in zip(matrices, X, strict=False):
                objective = x @ w + cp.quad_form(w, Q, assume_PSD=True) / 2
                cp.Problem(cp.Minimize(objective), self.constraints(w)).solve(solver)

        return min(self.fastest(reuse), self.fastest(rebuild)) / SAMPLED

    @cached_property
    def projection(self) -> float:
        return self._reused("Linear")

    @cached_property
    def experts(self) -> float:
        """Ader's projections, all in one problem, which is far quicker than one at a time."""
        rates = LEARNERS["Ader"].make(self.domain()).prepared(Foresight()).expert_rates
        points, centres = [cp.Variable(self.dim) for _ in rates], cp.Parameter((len(rates), self.dim))
        objective = sum(cp.sum_squares(w) / 2 - centres[i] @ w for i, w in enumerate(points))
        problem = cp.Problem(cp.Minimize(objective), [limit for w in points for limit in self.constraints(w)])

        def solve(solver: str) -> None:
            for x in self.data[0][:SAMPLED]:
                centres.value = np.outer(rates, x)
                problem.solve(solver)

        return self.fastest(solve) / SAMPLED

    @cached_property
    def implicit(self) -> float:
        return self._reused(self.form)

    @property
    def batch(self) -> float:
        return self.implicit / BATCH

    @cached_property
    def history(self) -> float:
        """The middle round stands for all."""
        return self._rebuilt(self.rounds // 2, 0.5 / ETA)

    @cached_property
    def mean_history(self) -> float:
        """The late rounds cost far more than the middle one, so this takes the middle of each quarter."""
        return sum(self._rebuilt(self.rounds * eighths // 8, 0.5 / ETA) for eighths in (1, 3, 5, 7)) / 4

    @cached_property
    def comparator(self) -> float:
        """A short prefix stands for all of those at which a regret is checked."""
        return self._rebuilt(self.rounds // 6, 0.0)


corner_at = cache(Corner)


def _stream(entrant: Entrant, corner: Corner) -> None:
    player = rl.Player(entrant.make(corner.domain()))
    for loss in corner.losses():
        player.observe(loss)


def _command(entrant: Entrant, corner: Corner, folder: Path) -> Callable[[], object]:
    (X, y), path = corner.data, folder / "rows.npy"
    np.save(path, X if corner.kind in UNTARGETED else np.c_[X, y])
    loss = f"{__file__}:custom_loss" if corner.kind == "Custom" else corner.kind.replace("gW", "g-w").lower()
    target = [] if corner.kind in UNTARGETED else ["--target", "-1"]
    options = ["--loss", loss, "--domain", SETS[corner.shape], "--algorithm", *entrant.command.split(), *target]

    def run() -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            if main(["run", str(path), *options]):
                raise RuntimeError(errors.getvalue())

    return run


def _sweep(entrant: Entrant, corner: Corner) -> None:
    measure._found.cache_clear()
    if not rl.sweep(entrant.make(corner.domain()), corner.losses(), workers=1, progress=False).error.isna().all():
        raise RuntimeError("the cell failed")


def _jobs(entrant: Entrant, corner: Corner, folder: Path) -> Iterator[tuple[str, Callable[[], object], float]]:
    """Each interface, our job, and CVXPY's seconds for it."""
    rounds = corner.rounds * getattr(corner, entrant.step)

    def play(oracle: Any = None) -> Any:
        return rl.play(entrant.make(corner.domain()), corner.losses(), oracle=oracle, progress=False)

    yield "play", play, rounds
    yield NAMED, partial(play, rl.Oracle("clarabel", 1e-6)), rounds
    yield "Player", partial(_stream, entrant, corner), rounds
    verified = rounds + len(play().prefixes()) * corner.comparator
    yield "play and verify", lambda: rl.verify(play()), verified
    yield "sweep", partial(_sweep, entrant, corner), verified
    if entrant.command and SETS[corner.shape]:
        yield "command line", _command(entrant, corner, folder), verified


def _same_job(entrant: Entrant, corner: Corner, interface: str, folder: Path) -> float:
    """CVXPY's seconds for the learner's own step, and with the same solver if one is named."""
    entrant = entrant._replace(step=entrant.own_step or entrant.step)
    corner = replace(corner, solvers=(cp.CLARABEL,)) if interface == NAMED else corner
    return next(theirs for name, _, theirs in _jobs(entrant, corner, folder) if name == interface)


def _kinds(learner: str, shape: str) -> list[str]:
    if learner in EXPERTS:
        return ["Linear"]
    unplayable = {"Simplex": (), "Space": ("LogWealth", "Linear")}.get(shape, ("LogWealth",))
    return [kind for kind in KINDS if kind not in unplayable]


class Ratio(NamedTuple):
    """CVXPY's time over ours. Where that is below 1, `same_job` is the ratio with none of CVXPY's advantages."""

    value: float
    corner: str
    same_job: float | None


def measurements(size: str, folder: Path) -> Iterator[tuple[str, Ratio]]:
    """Each interface and its ratio, at each corner."""
    for row, (learner, entrant) in enumerate(LEARNERS.items()):
        for column, shape in enumerate(entrant.sets):
            kinds = _kinds(learner, shape)
            for kind in kinds:
                in_turn = kind == kinds[(row + 2 * column) % len(kinds)]
                if not in_turn and size != "small":
                    continue
                corner = corner_at(shape, kind, *SIZES[size])
                for interface, job, theirs in _jobs(entrant, corner, folder):
                    ours = seconds(job)
                    if ours > theirs / 3:  # It may have been compiling.
                        ours = min(ours, seconds(job))
                    same_job = _same_job(entrant, corner, interface, folder) / ours if ours > theirs else None
                    yield interface, Ratio(theirs / ours, f"{learner}, {shape}, {kind}", same_job)
                    if not in_turn:
                        break


def rows() -> Iterator[tuple[str, str, list[Ratio]]]:
    """For each size and interface, each corner's ratio, least first."""
    for size, (dim, rounds) in SIZES.items():
        found: dict[str, list[Ratio]] = {}
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            for interface, ratio in measurements(size, Path(folder)):
                found.setdefault(interface, []).append(ratio)
        for interface, ratios in found.items():
            yield f"d = {dim}, T = {rounds}", interface, sorted(ratios)

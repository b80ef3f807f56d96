"""The closed list of what a saved file can construct.

Each entry has a name in the file, the class, and for each of the constructor's arguments the way to read it
from an object. The names belong to the format: they stay even if a class or an attribute is renamed.
"""

from collections.abc import Callable
from inspect import signature
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from regretlab.algorithms.adagrad import AdaGrad, FTRLProximal
from regretlab.algorithms.adahedge import AdaHedge
from regretlab.algorithms.ader import Ader
from regretlab.algorithms.bandit_gradient import BanditGradient
from regretlab.algorithms.bandits import Exp3, TsallisINF
from regretlab.algorithms.batched import Batched
from regretlab.algorithms.betting import CoinBetting
from regretlab.algorithms.delayed import Delayed
from regretlab.algorithms.fixed_share import FixedShare
from regretlab.algorithms.frank_wolfe import OnlineFrankWolfe
from regretlab.algorithms.hedge import RandomizedHedge
from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent, MixedBregmanFTRL
from regretlab.algorithms.newton import OnlineNewtonStep
from regretlab.algorithms.optimistic import Optimistic
from regretlab.convex import losses, regularizers, sets
from regretlab.convex.arrays import Array
from regretlab.convex.losses.black_box import QuerySource
from regretlab.convex.losses.chain import Chain
from regretlab.convex.losses.custom import ExpressionSource
from regretlab.convex.losses.rows import Rows
from regretlab.convex.losses.selected import Selected
from regretlab.convex.losses.weighted import Weighted
from regretlab.convex.penalties import L1, L2, BasePenalty, Penalty
from regretlab.convex.schedules import Power
from regretlab.convex.sets import ConvexSet, Polytope
from regretlab.convex.shapes import shaped
from regretlab.games.staged import Faces, Highest, Proposing
from regretlab.oracles.methods.own import Absent
from regretlab.oracles.oracle import Oracle


class Entry(NamedTuple):
    classes: tuple[type, ...]
    build: Callable[..., Any]
    fields: dict[str, Callable[[Any], Any]]
    optional: tuple[str, ...] = ()  # The fields that are left out where they are None.


def _entry(kind: Any, *same: str, build: Any = None, **renamed: Any) -> Entry:
    readers = {name: name for name in same} | renamed
    fields = {name: attrgetter(how) if isinstance(how, str) else how for name, how in readers.items()}
    return Entry(kind if isinstance(kind, tuple) else (kind,), build or kind, fields)


def _declared(attribute: str, unknown: float) -> Callable[[Any], float | None]:
    return lambda part: None if getattr(part, attribute) == unknown else getattr(part, attribute)


def _selected(kind: type[Selected]) -> Entry:
    """The rows are a range, or else an array of `places`."""

    def build(source: Any, first: int = 0, stop: int = 0, step: int = 1, places: Array | None = None) -> Selected:
        part = object.__new__(kind)
        part.source, part.rows = source, range(first, stop, step) if places is None else places
        return part

    def of_range(name: str) -> Callable[[Selected], int | None]:
        return lambda part: getattr(part.rows, name, None)

    fields = {"first": of_range("start"), "stop": of_range("stop"), "step": of_range("step")}
    fields["places"] = lambda part: None if isinstance(part.rows, range) else part.rows  # type: ignore[assignment, return-value]
    return _entry(kind, "source", build=build, **fields)._replace(optional=tuple(fields))


def _rows(family: type[Rows]) -> Entry:
    """A loss over rows is saved under its class's name, with the arguments that its constructor names."""
    data, *others = signature(family).parameters
    return _entry(family, **{data: "X"}, **{name: "y" if name == "y" else "parameter" for name in others})


def _expressions(function: Any, columns: dict[str, Any], **declared: Any) -> ExpressionSource:
    return losses.Custom(function, **declared, **columns).source


def _queries(function: Any, **declared: Any) -> QuerySource:
    return losses.BlackBox(function, 1, **declared).source


def _penalty(l1: float, l2: float, functions: Any, lipschitz: float, strong_convexity: float) -> BasePenalty:
    return L1(l1) + L2(l2) + BasePenalty(0.0, 0.0, tuple(functions), lipschitz, strong_convexity)


def _as_played(kind: Any, attribute: str) -> Callable[..., Any]:
    """A constructor that also sets an attribute which only a game gives."""

    def build(**fields: Any) -> Any:
        value = fields.pop(attribute)
        learner = kind(**fields)
        setattr(learner, attribute, value)
        return learner

    return build


def _solver(oracle: Oracle) -> str | Absent:
    return Absent(oracle.name) if callable(oracle.solver) else oracle.solver


def _oracle(solver: Any, **options: Any) -> Oracle:
    """A game opens where its solver is not installed. That is refused only in play."""
    oracle = Oracle(solver if callable(solver) else "auto", **options)
    object.__setattr__(oracle, "solver", solver)
    return oracle


_STEPPING = ("domain", "regularizer", "penalty")
_DECLARING = ("function", "lipschitz", "strong_convexity", "exp_concavity")

CATALOGUE: dict[str, Entry] = {
    "Ball": _entry(sets.Ball, "radius", dim="given_dim"),
    "L1Ball": _entry(sets.L1Ball, "radius", dim="given_dim"),
    "Simplex": _entry(sets.Simplex, dim="given_dim"),
    "Box": _entry(sets.Box, "lower", "upper", dim="given_dim"),
    "Space": _entry(sets.Space, dim="given_dim"),
    "Spectraplex": _entry(sets.Spectraplex, "n"),
    "NuclearBall": _entry(sets.NuclearBall, "shape", "radius"),
    "FiniteSet": _entry(sets.FiniteSet, points=lambda domain: shaped(domain.points, domain.shape)),
    "Polytope": _entry(
        Polytope, "b", A=lambda domain: shaped(domain.A, domain.shape), diameter="declared_diameter"
    )._replace(optional=("diameter",)),
    "ConvexSet": _entry(ConvexSet, "function", diameter="declared_diameter", dim="given_dim"),
    "Euclidean": _entry(regularizers.Euclidean),
    "Entropy": _entry(regularizers.Entropy),
    "MatrixEntropy": _entry(regularizers.MatrixEntropy),
    "LogBarrier": _entry(regularizers.LogBarrier),
    "Tsallis": _entry(regularizers.Tsallis, "q"),
    "PNorm": _entry(regularizers.PNorm, "p"),
    "Mahalanobis": _entry(regularizers.Mahalanobis, "Q"),
    "Regularizer": _entry(
        regularizers.Regularizer,
        "function",
        norm="p",
        modulus=_declared("declared_modulus", 0),
        maximum=_declared("declared_maximum", np.inf),
        steepest=_declared("declared_steepest", np.inf),
    ),
    "Penalty": _entry(
        (BasePenalty, L1, L2, Penalty),
        "l1",
        "l2",
        build=_penalty,
        functions=lambda penalty: list(penalty.functions),
        lipschitz="declared_lipschitz",
        strong_convexity="declared_curvature",
    ),
    "Power": _entry(Power, "scale", "exponent"),
    "Oracle": _entry(
        Oracle, "spend", "seed", build=_oracle, solver=_solver, delta="deltas", iterations="budgets"
    )._replace(optional=("iterations",)),
    "FTL": _entry(FTL, "domain", "penalty"),
    "FTRL": _entry(FTRL, *_STEPPING, "weights", eta="rate", linearize="linearized"),
    "RDA": _entry(RDA, *_STEPPING, beta="rate"),
    "COMiD": _entry(COMiD, *_STEPPING, eta="rate"),
    "IOL": _entry(IOL, *_STEPPING, eta="rate"),
    "MirrorDescent": _entry(MirrorDescent, "domain", "regularizer", "two_step", eta="rate"),
    "MixedBregmanFTRL": _entry(MixedBregmanFTRL, "domain", "regularizer", "two_step", eta="rate"),
    "AdaGrad": _entry(AdaGrad, "domain", "penalty", "ridge", "metric", "form", eta="rate"),
    "FTRLProximal": _entry(FTRLProximal, "domain", "penalty", "ridge", "penalty_once", eta="rate"),
    "OnlineNewtonStep": _entry(OnlineNewtonStep, "domain", "gamma", "ridge"),
    "AdaHedge": _entry(AdaHedge, "domain"),
    "CoinBetting": _entry(CoinBetting, "domain", "wealth", "lipschitz"),
    "OnlineFrankWolfe": _entry(OnlineFrankWolfe, "domain", "step", eta="rate"),
    "FixedShare": _entry(FixedShare, "domain", "share", eta="rate"),
    "Ader": _entry(Ader, "domain", "horizon", "lipschitz", "diameter"),
    "Batched": _entry(Batched, "learner", "size"),
    "Optimistic": _entry(Optimistic, "learner", "hints", "rounds", build=_as_played(Optimistic, "rounds")),
    "Delayed": _entry(Delayed, "learner", "delay", "late", build=_as_played(Delayed, "late")),
    "Exp3": _entry(Exp3, "domain", "seed", eta="rate"),
    "TsallisINF": _entry(TsallisINF, "domain", "seed"),
    "BanditGradient": _entry(BanditGradient, "domain", "points", "seed", "exploration", "radius", eta="rate"),
    "RandomizedHedge": _entry(RandomizedHedge, "domain", "seed", eta="rate"),
    **{family.__name__: _rows(family) for family in losses.BUILT_IN},
    "Chain": _entry(Chain, "parts"),
    "Averaged": _entry(losses.Averaged, "losses", "size"),
    "Weighted": _entry(Weighted, "losses", "weights"),
    "Custom": _selected(losses.Custom),
    "BlackBox": _selected(losses.BlackBox),
    "Expressions": _entry(ExpressionSource, *_DECLARING, "columns", build=_expressions),
    "Queries": _entry(QuerySource, *_DECLARING, build=_queries),
    # The parts of a worst case's replay.
    "Faces": _entry(Faces, "normals", "limits"),
    "Highest": _entry(Highest, "alpha", "rounding"),
    "Proposing": _entry(Proposing, "answers", "rounds", "thetas", delta="deltas"),
}
NAMES = {kind: name for name, entry in CATALOGUE.items() for kind in entry.classes}

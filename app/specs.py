"""Sets, learners and their options from the short texts of a command line or a study file. No text is run as code."""

import inspect
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import partial
from math import prod
from typing import Any, TypeVar, get_args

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
from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent, MixedBregmanFTRL
from regretlab.algorithms.newton import OnlineNewtonStep
from regretlab.algorithms.optimistic import Optimistic
from regretlab.arithmetic import parse_schedule
from regretlab.convex.errors import InputError
from regretlab.convex.penalties import L1, L2, NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Euclidean, LogBarrier, MatrixEntropy, PNorm, Tsallis
from regretlab.convex.schedules import ScheduleLike
from regretlab.convex.sets import Ball, Box, L1Ball, NuclearBall, Set, Simplex, Space, Spectraplex
from regretlab.convex.shapes import Shape, as_shape, described

Choice = TypeVar("Choice")


def _matrix(dim: int | Shape, name: str) -> Shape:
    shape = as_shape(dim)
    if len(shape) != 2:
        raise InputError(
            f"{name} holds matrices, but w has {described(shape)}; "
            "give their shape, as in --shape 4x4, or dim = [4, 4] in a study file"
        )
    return shape


def _spectraplex(dim: int | Shape) -> Spectraplex:
    rows, columns = _matrix(dim, "spectraplex")
    if rows != columns:
        raise InputError(f"spectraplex holds square matrices, but w has shape {(rows, columns)}")
    return Spectraplex(rows)


#: A learner's options are its constructor's keywords, and each is read as its annotation says.
ALGORITHMS: dict[str, Callable[..., Learner]] = {
    "ftl": FTL,
    "ftrl": FTRL,
    "rda": RDA,
    "comid": COMiD,
    "mirror-descent": MirrorDescent,
    "iol": IOL,
    "mixed-bregman-ftrl": MixedBregmanFTRL,
    "adagrad": AdaGrad,
    "ftrl-proximal": FTRLProximal,
    "online-newton-step": OnlineNewtonStep,
    "adahedge": AdaHedge,
    "coin-betting": CoinBetting,
    "online-frank-wolfe": OnlineFrankWolfe,
    "fixed-share": FixedShare,
    "ader": Ader,
    "exp3": Exp3,
    "tsallis-inf": TsallisINF,
    "bandit-gradient": BanditGradient,
}
#: Learners that are built from another learner, and then numbers.
WRAPPERS: dict[str, Callable[..., Learner]] = {
    "batched": Batched,
    "optimistic": lambda learner: Optimistic(learner),
    "delayed": lambda learner, rounds: Delayed(learner, rounds),
}
DOMAINS: dict[str, Callable[..., Set]] = {
    "ball": Ball,
    "box": lambda dim, lower=1.0, upper=None: Box(dim, -lower, lower) if upper is None else Box(dim, lower, upper),
    "simplex": Simplex,
    "l1-ball": L1Ball,
    "space": Space,
    "nuclear-ball": lambda dim, radius=1.0: NuclearBall(_matrix(dim, "nuclear-ball"), radius),
    "spectraplex": _spectraplex,
}
REGULARIZERS: dict[str, Callable[..., BaseRegularizer]] = {
    "euclidean": Euclidean,
    "entropy": Entropy,
    "log-barrier": LogBarrier,
    "tsallis": Tsallis,
    "p-norm": PNorm,
    "matrix-entropy": MatrixEntropy,
}
PENALTIES: dict[str, Callable[..., BasePenalty]] = {"none": lambda: NO_PENALTY, "l1": L1, "l2": L2}


def choose(name: str, choices: Mapping[str, Choice], what: str) -> Choice:
    """The choice with this name. Case, hyphens and underscores do not matter."""
    plain = str.maketrans("", "", "-_ ")
    for known, choice in choices.items():
        if known.translate(plain) == str(name).lower().translate(plain):
            return choice
    hints = [f" Did you mean {close!r}?" for close in get_close_matches(str(name).lower(), choices, 1)]
    raise InputError(f"{what} must be one of {', '.join(choices)}, not {name!r}.{''.join(hints)}")


def build(
    text: str, choices: Mapping[str, Callable[..., Choice]], what: str, *leading: Any, rounds: int | None = None
) -> Choice:
    """Call the choice that `name:number:number` names, with the leading arguments and then those numbers."""
    name, *fields = str(text).split(":")
    factory = partial(choose(name, choices, what), *leading)
    signature = inspect.signature(factory)
    try:
        signature.bind(*fields)
        slots = zip(fields, signature.parameters.values(), strict=False)
        numbers = [_number(field, _types(parameter), rounds) for field, parameter in slots]
    except (TypeError, ValueError):
        form = ":".join([name, *map(str.upper, signature.parameters)])
        raise InputError(f"{what} {text!r} must have the form {form}") from None
    return factory(*numbers)


def _types(parameter: inspect.Parameter) -> tuple[Any, ...]:
    return get_args(parameter.annotation) or (parameter.annotation,)


def _number(text: str, types: tuple[Any, ...], rounds: int | None) -> float:
    """A number or arithmetic on T. It is an int if it is whole, and these types ask for one."""
    try:
        number = float(text)
    except ValueError:
        number = float(parse_schedule(text, rounds))  # type: ignore[arg-type]
    return int(number) if int in types and number.is_integer() else number


def parse_shape(text: str, row: Shape) -> Shape:
    """A matrix's shape from `ROWSxCOLUMNS`, for a w that would otherwise have the shape `row`.

    >>> parse_shape("2x3", (6,))
    (2, 3)
    """
    sides = re.fullmatch(r"(\d{1,9})\s*[x,]\s*(\d{1,9})", text.strip().lower())
    if not sides:
        raise InputError(f"the shape {text!r} must have the form ROWSxCOLUMNS, as in 4x4")
    shape = tuple(map(int, sides.groups()))
    if len(row) > 1 and shape != row:
        raise InputError(f"with several classes w has the shape {row}; leave out --shape")
    if prod(shape) != prod(row):
        raise InputError(f"the shape {text} has {prod(shape):,} entries, but each row has {row[0]:,} features")
    return shape


def parse_domain(text: str, dim: int | Shape) -> Set:
    """One of `DOMAINS`, from a text such as `ball:RADIUS`, `box:RADIUS`, `box:LOWER:UPPER` or `simplex`.

    >>> parse_domain("box:0:2", 3)
    Box(dim=3, lower=0, upper=2)
    """
    return build(text, DOMAINS, "the domain", dim)


def command_domain(text: str | None, shape: str | None, row: Shape, among_experts: bool) -> Set:
    """The set that `--domain` and `--shape` ask for, where w would otherwise have the shape `row`."""
    usual = "simplex" if among_experts else "ball:1"
    return parse_domain(text or usual, parse_shape(shape, row) if shape else row)


def parse_regularizer(text: str) -> BaseRegularizer:
    """One of `REGULARIZERS`, from a text such as `entropy`, `tsallis:Q` or `p-norm:P`."""
    return build(text, REGULARIZERS, "the regularizer")


def parse_penalty(text: str, rounds: int | None = None) -> BasePenalty:
    """A penalty from `none`, `l1:WEIGHT`, `l2:WEIGHT` or a sum of them. A weight may use T.

    >>> parse_penalty("l1:1/T + l2:1e+1", rounds=10)
    L1(0.1) + L2(10)
    """
    terms = re.split(r"\+(?=\s*\w+\s*:)", str(text))
    return sum((build(term, PENALTIES, "the penalty", rounds=rounds) for term in terms), NO_PENALTY)


def keywords(algorithm: str) -> dict[str, tuple[Any, ...]]:
    """A learner's options, each with the types that it may have."""
    parameters = list(inspect.signature(choose(algorithm, ALGORITHMS, "the algorithm")).parameters.values())
    return {option.name: _types(option) for option in parameters[1:]}


def needs_simplex(algorithm: str) -> bool:
    """Whether a learner plays only among experts."""
    family = choose(algorithm, ALGORITHMS, "the algorithm")
    return inspect.signature(family).parameters["domain"].annotation is Simplex


#: The options of any learner, and those that are true or false.
OPTIONS = {name for algorithm in ALGORITHMS for name in keywords(algorithm)}
SWITCHES = {name for algorithm in ALGORITHMS for name, types in keywords(algorithm).items() if bool in types}


def make_learner(
    algorithm: str, domain: Set, *, rounds: int | None = None, wrap: str | None = None, **options: Any
) -> Learner:
    """A built-in learner by name, inside one of `WRAPPERS` if `wrap` names it.

    An option is an object, its text, or None for the default.

    >>> make_learner("rda", Ball(2), beta="2*sqrt(t)", penalty="l1:0.1")
    RDA(Ball(dim=2, radius=1.0), beta=2*t^0.5, penalty=L1(0.1))
    """
    taken = keywords(algorithm)
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name, value in given.items():
        if name not in taken:
            raise InputError(f"{algorithm} has no option {name}; it takes {', '.join(taken) or 'none'}")
        if isinstance(value, str):
            given[name] = parse_option(name, value, taken[name], rounds)
    learner = choose(algorithm, ALGORITHMS, "the algorithm")(domain, **given)
    return learner if wrap is None else build(wrap, WRAPPERS, "the wrapper", learner, rounds=rounds)


def parse_option(name: str, text: str, types: tuple[Any, ...], rounds: int | None) -> Any:
    """The value that a text stands for, in an option of these types."""
    if BaseRegularizer in types:
        return parse_regularizer(text)
    if BasePenalty in types:
        return parse_penalty(text, rounds)
    if set(get_args(ScheduleLike)) <= set(types):
        return parse_schedule(text, rounds)
    if float in types or int in types:
        try:
            return _number(text, types, rounds)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number, or arithmetic on T such as 1/sqrt(T), not {text!r}") from None
    return text

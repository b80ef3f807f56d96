"""Solvers that only propose points. The oracle measures those against an accurate solve of its own."""

from functools import partial
from typing import Any

from regretlab.convex.arrays import one_of
from regretlab.convex.errors import InputError
from regretlab.oracles.methods import installed
from regretlab.oracles.methods.frank_wolfe import frank_wolfe
from regretlab.oracles.methods.gradient import proximal_gradient
from regretlab.oracles.methods.truncated import truncated
from regretlab.oracles.solver import Method
from regretlab.oracles.solvers import SOLVERS

FIRST_ORDER: dict[str, Method] = {"gradient": proximal_gradient, "frank-wolfe": frank_wolfe}
#: By name, in lower case. A solver that certifies its own answers is taken from here only under a budget.
METHODS: dict[str, Method] = {name: partial(truncated, name) for name in SOLVERS} | FIRST_ORDER
METHODS |= {name: partial(installed.tightened, name) for name in installed.names() if name not in METHODS}


def method_named(name: Any) -> Method:
    """The method of this name, which must be installed."""
    if name == "ecos" and name not in METHODS:
        raise InputError(
            "the solver 'ecos' is not installed, as it has no wheel for this Python or processor; "
            "name 'clarabel' or 'scs', or run `pip install ecos`, which needs a C compiler"
        )
    one_of(name, METHODS, "solver")
    return METHODS[name]

"""Sequences of losses, one a round. They have a length, and index and slice like lists."""

from typing import TYPE_CHECKING

from regretlab.convex.losses.absolute import Absolute as Absolute
from regretlab.convex.losses.base import Averaged as Averaged
from regretlab.convex.losses.base import Losses as Losses
from regretlab.convex.losses.black_box import BlackBox as BlackBox
from regretlab.convex.losses.chain import as_losses as as_losses
from regretlab.convex.losses.custom import Custom as Custom
from regretlab.convex.losses.hinge import Hinge as Hinge
from regretlab.convex.losses.huber import Huber as Huber
from regretlab.convex.losses.linear import Linear as Linear
from regretlab.convex.losses.linear import Quadratic as Quadratic
from regretlab.convex.losses.log_wealth import LogWealth as LogWealth
from regretlab.convex.losses.logistic import Logistic as Logistic
from regretlab.convex.losses.pinball import Pinball as Pinball
from regretlab.convex.losses.poisson import Poisson as Poisson
from regretlab.convex.losses.rows import Rows
from regretlab.convex.losses.softmax import Softmax as Softmax
from regretlab.convex.losses.squared import Squared as Squared

#: The losses over rows of data that are imported above. The command line, study files and saved games offer each.
BUILT_IN: tuple[type[Rows], ...] = tuple(
    loss for loss in list(globals().values()) if isinstance(loss, type) and issubclass(loss, Rows) and loss is not Rows
)

if not TYPE_CHECKING:  # Type checkers read the imports.
    __all__ = ["Averaged", "BlackBox", "Custom", "Losses", "as_losses", *(loss.__name__ for loss in BUILT_IN)]

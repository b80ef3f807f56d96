"""`regretlab worst-case`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from regretlab.commands.exit_codes import DONE, VIOLATED

_PLOT_DPI = 150  # Sharp on a screen or a slide.


def command(
    algorithm: Annotated[
        str, typer.Argument(help="ftl, ftrl, rda, comid, mirror-descent, iol or mixed-bregman-ftrl.")
    ] = "iol",
    rounds: Annotated[int, typer.Option(help="The horizon T: at most 30, or 18 for ftl and ftrl.")] = 8,
    delta: Annotated[str, typer.Option(help="The error allowed in each update, such as 0.01 or 0.1/t^2.")] = "0",
    diameter: Annotated[float, typer.Option(help="D, the largest diameter of the set.")] = 1.0,
    lipschitz: Annotated[float, typer.Option(help="L, the length of the longest subgradient.")] = 1.0,
    eta: Annotated[str | None, typer.Option(help="The rate, such as 1/sqrt(t).", show_default="tuned")] = None,
    beta: Annotated[str | None, typer.Option(help="RDA's rate.", show_default="tuned")] = None,
    penalty: Annotated[str | None, typer.Option(help="l2:WEIGHT.", show_default="none")] = None,
    linearize: Annotated[bool, typer.Option("--linearize", help="Give FTRL only the subgradients.")] = False,
    linear: Annotated[bool, typer.Option("--linear", help="Allow linear losses only.")] = False,
    strong_convexity: Annotated[float, typer.Option(help="The losses' modulus; it gives an upper bound.")] = 0.0,
    quantity: Annotated[
        Literal["regret", "forward-regret", "stability", "step"], typer.Option(help="What to maximise.")
    ] = "regret",
    plot: Annotated[
        Path | None, typer.Option(help="Draw the worst case and its bounds against T and delta: a PNG, PDF or SVG.")
    ] = None,
) -> int:
    """Compute the exact worst case over all convex losses, sets and approximate updates, and replay it.

    The exit code is 1 if the replay violates a proved bound.
    """
    from regretlab.analysis.worst import AnySet, worst_case
    from regretlab.convex.errors import InputError
    from regretlab.specs import make_learner, parse_schedule

    if plot is not None and (plot.suffix.lower() not in (".png", ".pdf", ".svg") or not plot.parent.is_dir()):
        raise InputError(f"--plot must be a .png, .pdf or .svg file in a folder that exists, not {str(plot)!r}")
    learner = make_learner(
        algorithm, AnySet(diameter), rounds=rounds, eta=eta, beta=beta, penalty=penalty, linearize=linearize
    )
    worst = worst_case(
        learner,
        rounds,
        lipschitz,
        parse_schedule(delta, rounds),
        strong_convexity=strong_convexity,
        linear=linear,
        quantity=quantity.replace("-", "_"),  # type: ignore[arg-type]
    )
    print(worst, flush=True)
    if plot is not None:
        worst.plot().savefig(plot, dpi=_PLOT_DPI)
        print(f"\nThe plot is {plot}")
    proved = [bound for bound in worst.bounds.values() if bound.source == "proved"]
    return VIOLATED if any(bound.status == "refuted" for bound in proved) else DONE

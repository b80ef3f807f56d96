"""`regretlab worst-case`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from regretlab.commands.exit_codes import DONE, VIOLATED

_PLOT_DPI = 150  # Sharp on a screen or a slide.


def command(
    algorithm: Annotated[
        str,
        typer.Argument(help="ftl, ftrl, rda, comid, mirror-descent, iol, mixed-bregman-ftrl or online-frank-wolfe."),
    ] = "iol",
    rounds: Annotated[int, typer.Option(help="The horizon T: at most 60, or from 19 to 24 for ftl and ftrl.")] = 8,
    delta: Annotated[str, typer.Option(help="The error allowed in each update, such as 0.01 or 0.1/t^2.")] = "0",
    diameter: Annotated[float, typer.Option(help="D, the largest diameter of the set.")] = 1.0,
    lipschitz: Annotated[float, typer.Option(help="L, the length of the longest subgradient.")] = 1.0,
    eta: Annotated[
        str | None, typer.Option(help="The rate, such as 1/sqrt(t).", show_default="from the theory")
    ] = None,
    beta: Annotated[str | None, typer.Option(help="RDA's rate.", show_default="from the theory")] = None,
    penalty: Annotated[str | None, typer.Option(help="l2:WEIGHT.", show_default="none")] = None,
    linearize: Annotated[bool, typer.Option("--linearize", help="Give FTRL only the subgradients.")] = False,
    wrap: Annotated[str | None, typer.Option(help="Wrap the learner, as in batched:2.", show_default=False)] = None,
    linear: Annotated[bool, typer.Option("--linear", help="Allow linear losses only.")] = False,
    strong_convexity: Annotated[float, typer.Option(help="The losses' modulus; it gives an upper bound.")] = 0.0,
    smoothness: Annotated[
        float | None,
        typer.Option(help="The Lipschitz constant of the losses' gradients.", show_default="kinks allowed"),
    ] = None,
    quantity: Annotated[
        Literal["regret", "forward-regret", "stability", "step"], typer.Option(help="What to maximise.")
    ] = "regret",
    tune: Annotated[
        Literal["constant", "schedule"] | None,
        typer.Option(
            help="First find the rate with the least worst case, from --eta or the default.", show_default=False
        ),
    ] = None,
    sensitivity: Annotated[
        bool,
        typer.Option("--sensitivity", help="Print the slopes in each round's delta and rate; --plot then draws them."),
    ] = False,
    proof: Annotated[
        Literal["text", "latex"] | None, typer.Option(help="Check a proof exactly, and print it.", show_default=False)
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the worst case and its bounds against T and delta: a PNG, PDF or SVG.")
    ] = None,
) -> int:
    """Compute the exact worst case over all convex losses, sets and approximate updates, and replay it.

    The exit code is 1 if the replay violates a proved bound.
    """
    from regretlab.analysis.worst import AnySet, tuning, worst_case
    from regretlab.arithmetic import parse_schedule
    from regretlab.convex.errors import InputError, SolverError
    from regretlab.specs import make_learner

    if plot is not None and (plot.suffix.lower() not in (".png", ".pdf", ".svg") or not plot.parent.is_dir()):
        raise InputError(f"--plot must be a .png, .pdf or .svg file in a folder that exists, not {str(plot)!r}")
    learner = make_learner(
        algorithm, AnySet(diameter), rounds=rounds, wrap=wrap, eta=eta, beta=beta, penalty=penalty, linearize=linearize
    )
    arguments = learner, rounds, lipschitz, parse_schedule(delta, rounds)
    games: dict[str, Any] = {
        "strong_convexity": strong_convexity,
        "smoothness": smoothness,
        "linear": linear,
        "quantity": quantity.replace("-", "_"),
    }
    if tune is None:
        worst = worst_case(*arguments, **games)
    else:
        tuned = tuning.tune(*arguments, schedule=tune == "schedule", **games)
        print(tuned, end="\n\n", flush=True)
        worst = tuned.worst
    print(worst, flush=True)
    if sensitivity:
        print(f"\n{worst.sensitivity}", flush=True)
    if proof is not None:
        if not worst.proof().check():
            raise SolverError("the proof of this worst case fails its check")
        print("\nThis proof passed its check in exact arithmetic.\n")
        print(worst.proof().to_latex() if proof == "latex" else worst.proof(), flush=True)
    if plot is not None:
        (worst.sensitivity if sensitivity else worst).plot().savefig(plot, dpi=_PLOT_DPI)
        print(f"\nThe plot is {plot}")
    proved = [bound for bound in worst.bounds.values() if bound.source == "proved"]
    return VIOLATED if any(bound.status == "refuted" for bound in proved) else DONE

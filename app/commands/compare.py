"""`regretlab compare`."""

import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from regretlab.commands import run
from regretlab.commands.exit_codes import DONE
from regretlab.commands.sweep import Workers
from regretlab.convex.errors import InputError
from regretlab.data_options import DATA_OPTIONS, read_data

_SHUFFLES = 10


def _with_options_of_run(*names: str) -> Callable[[Any], Any]:
    """Give a command these options of `regretlab run`, with their help. They arrive in its `**given`."""

    def extend(command: Any) -> Any:
        context, *own, _ = inspect.signature(command).parameters.values()
        borrowed = [inspect.signature(run.command).parameters[name] for name in names]
        options = [option.replace(kind=option.KEYWORD_ONLY) for option in (*own, *borrowed)]
        command.__signature__ = inspect.Signature([context, *options])
        command.__annotations__ |= {option.name: option.annotation for option in borrowed}
        return command

    return extend


@_with_options_of_run("file", "loss", "domain", "shape", "penalty", "rounds", "standardize", *DATA_OPTIONS)
def command(
    context: typer.Context,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(
            help="A learner as in `run`, with any options, such as 'adagrad metric=full'. May be repeated. "
            "By default the usual ones for the set."
        ),
    ] = None,
    tune: Annotated[
        bool, typer.Option("--tune/--no-tune", help="Whether to tune each rate that is not given, or use theory's.")
    ] = True,
    grid: Annotated[
        list[str] | None,
        typer.Option(help="Tune only this, such as eta=0.01,0.1,1 or 'eta=1/sqrt(t),3/sqrt(t)'. May be repeated."),
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many orders are reported.", show_default=f"{_SHUFFLES} if shuffled")
    ] = None,
    shuffle: Annotated[
        bool | None,
        typer.Option("--shuffle/--no-shuffle", help="Whether to shuffle the rows. By default, if they have targets."),
    ] = None,
    solver: Annotated[str, typer.Option(help="As in `run`.")] = "auto",
    delta: Annotated[str, typer.Option(help="As in `run`.")] = "0",
    plot: Annotated[Path | None, typer.Option(help="Draw the mean regret curves here.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write a booktabs table here.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write the table here, with all its digits.")] = None,
    workers: Workers = None,
    **given: Any,
) -> int:
    """Tune several learners on your data, and compare their regret."""
    import regretlab as rl
    from regretlab import lineup, outcome, specs
    from regretlab.arithmetic import parse_schedule
    from regretlab.commands.outputs import require_outputs, require_picture
    from regretlab.readers.losses import parse_loss
    from regretlab.reporting.tables import write_csv

    require_outputs([given["file"]], plot, latex, csv)
    if plot:
        require_picture(plot)
    if grid and not tune:
        raise InputError("--grid lists values to tune, so leave out --no-tune")
    with redirect_stdout(sys.stderr):  # What a solver or the user's loss prints must not spoil the table.
        recipe = parse_loss(given["loss"])
        data = read_data(given["file"], recipe, given)
        if shuffle is None:
            shuffle = data.y is not None  # Rows without targets, such as a market's, are mostly a series in time.
        T = data.prepared(given["rounds"]).X.shape[0]
        data = data.prepared(None if shuffle else T, standardize=given["standardize"])
        experts = recipe.family is rl.losses.LogWealth or lineup.needs_simplex(algorithm or [])
        region = specs.command_domain(given["domain"], given["shape"], data.shape, experts)
        losses = recipe.losses(data)
        texts = {text: text for text in algorithm} if algorithm else lineup.usual(region, losses, given["penalty"])
        learners, tuned = lineup.parse(texts, region, T, given["penalty"], grid or [])
        comparison = rl.compare(
            learners,
            losses,
            T,
            tune=tuned if tune else None,
            seeds=seeds or (_SHUFFLES if shuffle else 1),
            shuffle=shuffle,
            oracle=rl.Oracle(solver, parse_schedule(delta, T)),
            workers=workers,
        )
    try:
        typer.echo(f"{outcome.about_data(data, region, shuffle)}\n{comparison}")
    finally:  # A closed pipe must not cost the files.
        if latex:
            latex.write_text(comparison.to_latex(), encoding="utf-8")
        if csv:
            write_csv(comparison.table, csv)
        if plot:
            comparison.plot().savefig(plot, dpi=200)
    return DONE

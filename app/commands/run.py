"""`regretlab run`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from regretlab.commands.exit_codes import DONE, INTERRUPTED, VIOLATED
from regretlab.convex.errors import InputError, locate
from regretlab.data_options import read_data

if TYPE_CHECKING:
    from regretlab import Game, Learner, Oracle
    from regretlab.convex.arrays import Array
    from regretlab.convex.losses import Losses


def command(
    context: typer.Context,
    file: Annotated[
        Path, typer.Argument(help="CSV or TSV, LIBSVM, Parquet, Excel, NumPy or MATLAB, with one row a round.")
    ],
    loss: Annotated[
        str,
        typer.Option(
            help="A built-in loss, such as logistic, softmax, squared, huber:0.5 or log-wealth; "
            "an unknown name lists them all. Or FILE.py:NAME for your own function of (w, x, y) or (w, x)."
        ),
    ],
    target: Annotated[
        str | None, typer.Option(help="The targets' column: a name, or a number from 1 (-1 is last).")
    ] = None,
    algorithm: Annotated[
        str,
        typer.Option(
            help="ftl, ftrl, rda, comid, mirror-descent, iol, mixed-bregman-ftrl, adagrad, ftrl-proximal, "
            "online-newton-step, adahedge, coin-betting, online-frank-wolfe, fixed-share, ader, "
            "or the bandits exp3, tsallis-inf and bandit-gradient."
        ),
    ] = "iol",
    domain: Annotated[
        str | None,
        typer.Option(
            help="ball:RADIUS, box:RADIUS, box:LOWER:UPPER, l1-ball:RADIUS, simplex or space; "
            "for matrices also nuclear-ball:RADIUS or spectraplex. "
            "By default ball:1, or simplex for log-wealth and for learners among experts."
        ),
    ] = None,
    shape: Annotated[str | None, typer.Option(help="Read each row, and w, as a matrix such as 8x8.")] = None,
    # An option that has the name of a learner's keyword goes to the learner.
    regularizer: Annotated[
        str | None,
        typer.Option(help="euclidean (the default), entropy, log-barrier, tsallis:Q, p-norm:P or matrix-entropy."),
    ] = None,
    penalty: Annotated[str | None, typer.Option(help="Added to every loss: l1:WEIGHT, l2:WEIGHT or their sum.")] = None,
    eta: Annotated[
        str | None, typer.Option(help="The rate, such as 0.1, '1/sqrt(t)' or 'T^-0.5'. By default it is theory's.")
    ] = None,
    beta: Annotated[str | None, typer.Option(help="RDA's rate.")] = None,
    linearize: Annotated[bool, typer.Option("--linearize", help="FTRL on the losses' tangents.")] = False,
    two_step: Annotated[bool, typer.Option("--two-step", help="The 2-step form of a mirror algorithm.")] = False,
    weights: Annotated[str | None, typer.Option(help="Where FTRL puts its rate: whole or each.")] = None,
    ridge: Annotated[str | None, typer.Option(help="Added to an adaptive learner's metric.")] = None,
    metric: Annotated[str | None, typer.Option(help="AdaGrad's: diagonal (the default), full or norm.")] = None,
    form: Annotated[str | None, typer.Option(help="AdaGrad's: mirror (the default) or dual.")] = None,
    penalty_once: Annotated[bool, typer.Option("--penalty-once", help="FTRL-Proximal with r for t r.")] = False,
    gamma: Annotated[str | None, typer.Option(help="The weight of Online Newton Step's metric.")] = None,
    wealth: Annotated[str | None, typer.Option(help="Coin betting's first wealth.")] = None,
    step: Annotated[str | None, typer.Option(help="Online Frank-Wolfe's step, such as 0.1 or 'T^-0.5'.")] = None,
    share: Annotated[str | None, typer.Option(help="Fixed share's, such as 0.01 or '5/T' for five switches.")] = None,
    horizon: Annotated[str | None, typer.Option(help="The T that Ader is tuned to.")] = None,
    diameter: Annotated[str | None, typer.Option(help="The D that Ader is tuned to.")] = None,
    points: Annotated[str | None, typer.Option(help="How many values bandit-gradient sees a round: 1 or 2.")] = None,
    exploration: Annotated[str | None, typer.Option(help="How far from its centre bandit-gradient plays.")] = None,
    radius: Annotated[str | None, typer.Option(help="That of a ball inside the set, for bandit-gradient.")] = None,
    wrap: Annotated[
        str | None, typer.Option(help="Put the algorithm inside another: batched:SIZE, optimistic or delayed:ROUNDS.")
    ] = None,
    solver: Annotated[
        str | None,
        typer.Option(
            help="auto (the default), scs, ecos, clarabel, gradient, frank-wolfe, "
            "or another that CVXPY has installed, such as osqp or highs."
        ),
    ] = None,
    iterations: Annotated[
        str | None, typer.Option(help="The solver's budget in each update, such as 5 or '2*sqrt(t)'.")
    ] = None,
    iterates: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Solve nothing, and measure these T + 1 points, one a row, made elsewhere."),
    ] = None,
    delta: Annotated[str, typer.Option(help="The error allowed in each update, such as '0.1/t^2'.")] = "0",
    spend: Annotated[str | None, typer.Option(help="Use all of delta: random, lazy or adversarial.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds --spend random, --shuffle and a bandit.")] = 0,
    lipschitz: Annotated[
        float | None, typer.Option(help="The Lipschitz constant of your own loss, or coin betting's or Ader's.")
    ] = None,
    rounds: Annotated[int | None, typer.Option(min=1, help="Play only the first rows.")] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Play the rows in a random order.")] = False,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Scale each feature to mean 0, variance 1.")
    ] = False,
    drop: Annotated[list[str] | None, typer.Option(help="A column to leave out. May be repeated.")] = None,
    positive: Annotated[str | None, typer.Option(help="The label that is +1. By default the last in order.")] = None,
    prices: Annotated[
        bool, typer.Option("--prices", help="For log-wealth: the rows are prices, oldest first.")
    ] = False,
    returns: Annotated[bool, typer.Option("--returns", help="The rows are returns: 0.01 is a gain of 1%.")] = False,
    percent: Annotated[bool, typer.Option("--percent", help="The rows are returns: 1 is a gain of 1%.")] = False,
    relatives: Annotated[
        bool, typer.Option("--relatives", help="The rows are relatives: 1.01 is a gain of 1%.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="csv, libsvm, parquet, xlsx, npy, npz or mat, if the name does not tell.")
    ] = None,
    part: Annotated[str | None, typer.Option(help="The sheet, array or zip member, if there are several.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the first row has names.")
    ] = None,
    delimiter: Annotated[str | None, typer.Option(help="The character between cells, or 'tab'.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: '.' or ','.")] = None,
    skip: Annotated[int, typer.Option(min=0, help="Lines to skip at the top of a CSV file.")] = 0,
    skip_footer: Annotated[
        int | None, typer.Option(min=0, help="Rows to skip at the end, such as totals. 0 says that there are none.")
    ] = None,
    comments: Annotated[
        bool | None, typer.Option("--comments/--no-comments", help="Whether a line that starts with # is a comment.")
    ] = None,
    path_length: Annotated[
        float | None,
        typer.Option(help="Also report the regret against the best path of this length; inf is each row's minimiser."),
    ] = None,
    no_iterates: Annotated[bool, typer.Option("--no-iterates", help="Save memory; fewer bounds apply.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the game here, for regretlab.load.")] = None,
) -> int:
    """Play a game on your data, and check its bounds.

    The exit code is 0, or 1 if a proved bound is violated, 2 for a mistake, and 130 after Ctrl-C.
    """
    import regretlab as rl
    from regretlab import outcome, specs
    from regretlab.arithmetic import parse_schedule
    from regretlab.commands.outputs import require_outputs
    from regretlab.games.hindsight import require_path
    from regretlab.games.limits import require_memory
    from regretlab.readers.iterates import read_iterates
    from regretlab.readers.losses import parse_loss

    if iterates:
        _refuse_with_iterates(solver=solver, iterations=iterations, spend=spend, no_iterates=no_iterates or None)
    require_outputs([file, iterates], save, report)
    with redirect_stdout(sys.stderr):  # What a solver or the user's loss prints must not spoil the JSON.
        options = _learner_options(algorithm, context.params)
        recipe = parse_loss(loss, lipschitz, learner_uses_it="lipschitz" in options)
        data = read_data(file, recipe, context.params)
        data = data.prepared(rounds, shuffle_seed=seed if shuffle else None, standardize=standardize)
        losses = recipe.losses(data)
        T = data.X.shape[0]
        experts = recipe.family is rl.losses.LogWealth or specs.needs_simplex(algorithm)
        region = specs.command_domain(domain, shape, data.shape, experts)
        learner = specs.make_learner(algorithm, region, rounds=T, wrap=wrap, **options)
        budget = None if iterations is None else parse_schedule(iterations, T)
        oracle = rl.Oracle("auto" if solver is None else solver, parse_schedule(delta, T), spend, seed, budget)  # type: ignore[arg-type]
        require_memory(learner, T, oracle, not no_iterates, losses, verified=True)
        if iterates:
            trajectory = read_iterates(iterates, region.shape, T, available=data.source.rounds if rounds else None)
            run = partial(_certify, learner, losses, oracle, iterates, trajectory.X)
        else:
            trajectory, run = None, partial(rl.play, learner, losses, oracle=oracle, keep_iterates=not no_iterates)
        if path_length is not None:
            require_path(learner, losses, path_length)
        game, interrupted = _until_interrupted(run, T)
        try:
            game.regret  # noqa: B018 - found first so that the file holds it
        finally:
            if save:
                game.save(save)
        verdicts = rl.verify(game, path=path_length)

    try:
        if as_json:
            typer.echo(outcome.as_json(game, verdicts, data, interrupted, path_length))
        else:
            typer.echo(outcome.as_text(game, verdicts, data, trajectory, path_length))
    finally:  # A closed pipe must not cost the report.
        if report:
            rl.write_report(game, report)
    if not verdicts.ok:
        return VIOLATED
    return INTERRUPTED if interrupted else DONE


def _learner_options(algorithm: str, given: dict[str, Any]) -> dict[str, Any]:
    """The command's options that are some learner's keywords. Two have other uses, so no learner refuses them."""
    from regretlab.specs import OPTIONS, keywords

    unwanted = {"seed", "lipschitz"} - keywords(algorithm).keys()
    return {name: value for name, value in given.items() if name in OPTIONS - unwanted}


def _refuse_with_iterates(**options: object) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value is not None]:
        raise InputError(f"--iterates measures points that were made elsewhere, so leave out {' and '.join(given)}")


def _certify(learner: "Learner", losses: "Losses", oracle: "Oracle", file: Path, points: "Array") -> "Game":
    import regretlab as rl

    try:
        return rl.certify(learner, losses, points, delta=oracle.delta)
    except InputError as error:
        locate(error, f"measuring {file}")
        raise


def _until_interrupted(run: Callable[[], "Game"], rounds: int) -> tuple["Game", bool]:
    """The game, and whether Ctrl-C cut it short."""
    import regretlab as rl

    try:
        return run(), False
    except rl.Interrupted as interruption:
        game = interruption.game
        if game is None:
            raise
        typer.echo(f"regretlab: stopped after {game.rounds:,} of {rounds:,} rounds; these are kept", err=True)
        return game, True

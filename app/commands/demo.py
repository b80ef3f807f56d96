"""`regretlab demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from regretlab import Game

ALGORITHMS = ("FTRL", "IOL", "RDA", "COMiD")
DELTAS = ("0", "0.1/t^2", "0.01")


def command(
    plot: Annotated[Path, typer.Option(help="Where to write the figure.")] = Path("regretlab-demo.png"),
    rounds: Annotated[int, typer.Option(min=1, max=569, help="How many of the cases to play.")] = 569,
) -> None:
    """Play four algorithms on real data at three accuracies, and check their bounds."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.preprocessing import normalize, scale
    from tqdm import tqdm

    import regretlab as rl
    from regretlab.analysis.bounds.report import table, tightest_bound
    from regretlab.games.saving.archive import writable
    from regretlab.reporting.plots import Picture
    from regretlab.specs import choose, make_learner, parse_schedule

    writable(plot)
    figure = Picture(figsize=(12, 6), layout="constrained")
    choose(plot.suffix[1:], dict.fromkeys(["png", "pdf", "svg", "eps", "jpg"]), "the ending of --plot")
    X, y = load_breast_cancer(return_X_y=True)
    losses = rl.losses.Logistic(normalize(scale(X)), 2 * y - 1)[:rounds]
    domain, penalty = rl.Ball(X.shape[1], radius=5), rl.L1(0.001)
    print(f"Logistic loss + {penalty!r} on {rounds} breast-cancer cases scaled to unit length, in {domain!r}.")
    print("Each update is certified to be within delta of its minimum. The first run also compiles.\n", flush=True)

    games, rows, ok = {}, [], True
    for name, delta in tqdm([(name, delta) for name in ALGORITHMS for delta in DELTAS], leave=False, disable=None):
        learner, oracle = make_learner(name, domain, penalty=penalty), rl.Oracle(delta=parse_schedule(delta))
        game = games[name, delta] = rl.play(learner, losses, oracle=oracle, progress=False)
        report = rl.verify(game)
        check, ok = tightest_bound(report), ok and report.ok
        measured = f"{game.regret:.2f}", f"{game.stability:.2f}", f"{game.gaps.max():.1e}", str(game.iterations.sum())
        bound = (f"{check.bound:.2f}", check.name, check.status) if check else ("", "", "none applies")
        rows.append((name, delta, *measured, *bound[:2], bound[2] if report.ok else "VIOLATED"))
    header = "algorithm", "delta", "regret", "stability", "largest gap", "iterations", "bound", "from", "verdict"
    print(table(header, rows, range(2, 7)))
    print("\nAn exact RDA or COMiD update has a closed form, and so no iterations. With delta > 0 a solver takes it.")
    _draw(figure, games).savefig(plot, dpi=130)
    print(f"{'No proved bound is violated.' if ok else 'A PROVED BOUND IS VIOLATED.'} The figure is in {plot}.")
    raise typer.Exit(0 if ok else 1)


def _draw(figure: "Figure", games: dict[tuple[str, str], "Game"]) -> "Figure":
    from regretlab.reporting.plots import BLUE, GREEN, ORANGE, draw_errors, finish

    for name, (regret, errors) in zip(ALGORITHMS, figure.subplots(2, len(ALGORITHMS), sharey="row").T, strict=True):
        for delta, colour, width in zip(DELTAS, (BLUE, GREEN, ORANGE), (3, 1.5, 1.5), strict=True):
            regret.plot(games[name, delta].curve().regret, color=colour, linewidth=width, label=f"δ = {delta}")
            draw_errors(errors, games[name, delta], colour)
        regret.set(title=name, ylabel="regret" if name == ALGORITHMS[0] else "")
        errors.set(title="", ylabel="δ asked (dashes), gap certified (dots)" if name == ALGORITHMS[0] else "")
        finish(regret)
        finish(errors)
    figure.axes[0].legend(frameon=False)
    return figure

"""`regretlab demo`."""

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regretlab.commands.exit_codes import DONE, VIOLATED

if TYPE_CHECKING:
    from regretlab import Game, Report

ALGORITHMS = ("FTRL", "IOL", "RDA", "COMiD")
DELTAS = ("0", "0.1/t^2", "0.01")
_CASES = 569  # In scikit-learn's breast-cancer data.
_HEADER = ("algorithm", "delta", "regret", "stability", "largest gap", "iterations", "bound", "from", "verdict")
_NUMBER_COLUMNS = range(_HEADER.index("regret"), _HEADER.index("from"))


def command(
    plot: Annotated[Path, typer.Option(help="Where to write the figure.")] = Path("regretlab-demo.png"),
    rounds: Annotated[int, typer.Option(min=1, max=_CASES, help="How many of the cases to play.")] = _CASES,
) -> int:
    """Play four algorithms on real data at three accuracies, and check their bounds."""
    from regretlab.analysis.text import table
    from regretlab.commands.outputs import require_outputs, require_picture
    from regretlab.reporting.demo_figure import plot_demo

    require_outputs([], plot)
    require_picture(plot)
    games, reports = _play(rounds)
    rows = [(name, delta, *_results(games[name][delta], report)) for (name, delta), report in reports.items()]
    print(table(_HEADER, rows, _NUMBER_COLUMNS))
    print("\nAn exact RDA or COMiD update has a closed form, and so no iterations. With delta > 0 a solver takes it.")
    plot_demo(games).savefig(plot, dpi=130)
    ok = all(report.ok for report in reports.values())
    print(f"{'No proved bound is violated.' if ok else 'A PROVED BOUND IS VIOLATED.'} The figure is in {plot}.")
    return DONE if ok else VIOLATED


def _play(rounds: int) -> tuple[dict[str, dict[str, "Game"]], dict[tuple[str, str], "Report"]]:
    """The games and their checks, by algorithm and delta."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.preprocessing import normalize, scale
    from tqdm import tqdm

    import regretlab as rl
    from regretlab.arithmetic import parse_schedule
    from regretlab.games.description import set_words
    from regretlab.specs import make_learner

    X, y = load_breast_cancer(return_X_y=True)
    losses = rl.losses.Logistic(normalize(scale(X)), 2 * y - 1)[:rounds]
    domain = rl.Ball(X.shape[1], radius=5)
    penalty = rl.L1(0.001)
    print(f"Logistic loss with an l1 penalty of {penalty.l1:g}, in {set_words(repr(domain))}.")
    print(f"The rounds are {rounds} breast-cancer cases, each scaled to unit length.")
    print("Each update is certified to be within delta of its minimum. The first run also compiles.\n", flush=True)
    games: dict[str, dict[str, Game]] = {name: {} for name in ALGORITHMS}
    reports = {}
    for name, delta in tqdm(list(product(ALGORITHMS, DELTAS)), leave=False, disable=None):
        learner = make_learner(name, domain, penalty=penalty)
        oracle = rl.Oracle(delta=parse_schedule(delta))
        games[name][delta] = rl.play(learner, losses, oracle=oracle, progress=False)
        reports[name, delta] = rl.verify(games[name][delta])
    return games, reports


def _results(game: "Game", report: "Report") -> tuple[str, ...]:
    """A row of the table, from the regret on."""
    from regretlab.analysis.bounds.report import tightest_bound

    measured = f"{game.regret:.2f}", f"{game.stability:.2f}", f"{game.gaps.max():.1e}", str(game.iterations.sum())
    check = tightest_bound(report)
    bound = (f"{check.bound:.2f}", check.name) if check else ("", "")
    status = check.status if check else "none applies"
    return *measured, *bound, status if report.ok else "VIOLATED"

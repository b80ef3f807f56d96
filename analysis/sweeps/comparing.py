"""A comparison of learners: one sweep to tune them, and one on other seeds to report them."""

from collections.abc import Mapping
from itertools import chain
from math import nan
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regretlab.adversaries.base import Adversary
from regretlab.algorithms.learner import Learner
from regretlab.analysis.sweeps import caveats
from regretlab.analysis.sweeps.axes import distinct, labelled, learner_or_maker, listed
from regretlab.analysis.sweeps.comparison import RESULTS, SCORES, Comparison
from regretlab.analysis.sweeps.contest import Contest
from regretlab.analysis.sweeps.measure import Row
from regretlab.analysis.sweeps.variants import Values, Variant, takes, usual_values, variants
from regretlab.convex.arrays import count, typed
from regretlab.convex.errors import InputError, locate
from regretlab.games.game import Game
from regretlab.oracles.oracle import Oracle

_TUNING_SEEDS = 3  # By default. One shuffle alone often favours a rate that is too bold for the others.


def compare(
    learners: Any,
    losses_or_adversary: Any,
    rounds: int | None = None,
    tune: Mapping[str, Any] | bool | None = None,
    seeds: Any = 1,
    shuffle: bool = False,
    oracle: Oracle | None = None,
    *,
    tuning_seeds: Any = None,
    workers: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Tune several learners, play each on the same losses for several seeds, and return the table and the curves.

    Args:
        learners: A list, or a dict whose keys are the labels. Each is a learner, or a function that makes one from the
            tuned options that it names, and from the horizon if it names T.
        losses_or_adversary: As in `play`.
        rounds: How many to play, after any shuffle. A sequence is played whole by default.
        tune: True tries 13 rates around each learner's own. `{"eta": [0.1, 1]}` tries these values for each learner
            that has the option. Under a label, as in `{"IOL": {"eta": [0.1, 1]}, "RDA": True}`, either is for that
            learner alone. The least mean total loss wins; against an adversary, the least mean regret.
        seeds: How many are reported, counting from 0; or a list of them. Each acts as in `sweep`.
        shuffle: Whether each seed plays the losses in the order `np.random.default_rng(seed).permutation(n)`.
        oracle: Solves each update. Its own seed is replaced by each game's.
        tuning_seeds: How many seeds after the last reported one choose the options; or a list of them. By default
            there are 3, or 1 for a single game on fixed losses.
        workers, progress: As in `sweep`.

    >>> import regretlab as rl
    >>> learners = [rl.IOL(rl.Box(1)), rl.FTL(rl.Box(1))]
    >>> compare(learners, rl.losses.Linear([[1]] * 3), tune={"eta": [0.25, 0.5]}, workers=1).table
      learner  eta  regret  standard_error  total_loss
    0     IOL  0.5     1.5             NaN        -1.5
    1     FTL  NaN     1.0             NaN        -2.0
    """
    entries = labelled(learners, "learners", "learner", learner_or_maker)
    contest = Contest.of(losses_or_adversary, rounds, shuffle, oracle, workers, progress)
    reported = _seeds(seeds, "seeds", first=0)
    how_many = 1 if contest.repeats and len(reported) == 1 else _TUNING_SEEDS
    held_out = _seeds(how_many if tuning_seeds is None else tuning_seeds, "tuning_seeds", first=max(reported) + 1)
    if shared := sorted(set(reported) & set(held_out)):
        raise InputError(f"seed {shared[0]} is in both seeds and tuning_seeds; tune on seeds that are not reported")

    candidates = _candidates(entries, tune, contest)
    scores = _scores({label: tried for label, tried in candidates.items() if len(tried) > 1}, contest, held_out)
    chosen = {label: tried[0] for label, tried in candidates.items()}
    trials, notes = [], []
    for label, rows in scores.items():
        tried = candidates[label]
        chosen[label], remarks = caveats.choose(label, tried, rows)
        trials += [_Line(label, variant.options, row) for variant, row in zip(tried, rows, strict=True)]
        notes += remarks
    if scores:
        notes += caveats.about_untuned(candidates)
    if scores and contest.repeats:
        notes.append(caveats.IN_HINDSIGHT)

    final = {label: variant.learner for label, variant in chosen.items()}
    games = _reported_games(final, contest, reported)
    if contest.repeats:
        notes += caveats.about_seeds(games)
    curves = _mean_curves(games.learner, games.pop("curve"))
    columns = _option_columns(candidates)
    return Comparison(
        table=_frame(_means(chosen, games), columns, RESULTS),
        games=games,
        curves=curves,
        trials=_frame(trials, columns, SCORES),
        notes=(*notes, *caveats.about_games(final, games)),
        rounds=contest.rounds,
        seeds=reported,
        tuning_seeds=held_out if scores else (),
    )


def _seeds(seeds: Any, name: str, first: int) -> tuple[int, ...]:
    if isinstance(seeds, Integral):
        return tuple(range(first, first + count(seeds, name)))
    return tuple(distinct(seeds, name, lambda seed: count(seed, f"each of {name}", least=0)))


def _candidates(entries: dict[str, Any], tune: Any, contest: Contest) -> dict[str, list[Variant]]:
    """Each learner's variants."""
    if tune is None or isinstance(tune, bool):
        tune = dict.fromkeys(entries, bool(tune))
    asked = _asked_values(entries, typed(tune, Mapping, "tune", 'True, or a dict such as {"eta": [0.01, 0.1, 1]}'))
    candidates = {}
    for label, entry in entries.items():
        try:
            if tune.get(label) is True:
                (untuned,) = variants(entry, {}, contest.rounds)
                entry, asked[label] = untuned.learner, usual_values(untuned.learner, contest.foresight, contest.rounds)
            candidates[label] = variants(entry, asked[label], contest.rounds)
        except InputError as error:
            locate(error, f"the learner {label!r}")
            raise
    return candidates


def _asked_values(entries: dict[str, Any], tune: Mapping[str, Any]) -> dict[str, Values]:
    """The values that `tune` lists for each learner. What stands under its label replaces what is for all."""
    for_all = {option: values for option, values in tune.items() if not isinstance(values, Mapping | bool)}
    for key in tune:
        if key not in for_all and key not in entries:
            raise InputError(f"tune names the learner {key!r}, but the labels are {', '.join(map(repr, entries))}")
        if key in for_all and not any(takes(entry, key) for entry in entries.values()):
            hint = f'; for that learner write {{{key!r}: {{"eta": [...]}}}}' if key in entries else ""
            raise InputError(f"tune lists values for {key!r}, but no learner has that option{hint}")
    asked: dict[str, Values] = {}
    for label, entry in entries.items():
        own = tune.get(label) if label not in for_all else None
        if own is None:
            own = {option: values for option, values in for_all.items() if takes(entry, option)}
        elif isinstance(own, bool):
            own = {}
        if lacking := [option for option in own if not takes(entry, option)]:
            raise InputError(f"tune lists values for {lacking[0]!r}, but the learner {label!r} has no such option")
        asked[label] = {option: listed(values, f"tune's {option}") for option, values in own.items()}
    return asked


def _scores(candidates: dict[str, list[Variant]], contest: Contest, seeds: tuple[int, ...]) -> dict[str, list[Row]]:
    """For each variant its mean `score`, or else the `error` of its first game that failed."""
    if not candidates:
        return {}
    places = {label: [f"{label} #{k + 1}" for k in range(len(tried))] for label, tried in candidates.items()}
    learners = {
        place: variant.learner
        for label, tried in candidates.items()
        for place, variant in zip(places[label], tried, strict=True)
    }
    # On given losses the total loss ranks the variants as the regret does, and needs no comparator.
    rows = contest.play(learners, seeds, _regret if isinstance(contest.source, Adversary) else _total_loss)
    return {label: [_mean_score(rows[place]) for place in places[label]] for label in candidates}


def _mean_score(rows: list[Row]) -> Row:
    if errors := [row["error"] for row in rows if "error" in row]:
        return {"score": nan, "error": errors[0]}
    return {"score": float(np.mean([row["score"] for row in rows]))}


def _total_loss(game: Game) -> Row:
    return {"score": float(game.losses.sum())}


def _regret(game: Game) -> Row:
    return {"score": game.regret}


def _outcome(game: Game) -> Row:
    return {
        "regret": game.regret,
        "total_loss": float(game.losses.sum()),
        "comparator_gap": game.comparator_gap,
        "uncertified": int(game.uncertified.sum()),
        "curve": {prefix.rounds: prefix.regret for prefix in game.prefixes()},
    }


def _reported_games(learners: dict[str, Learner], contest: Contest, seeds: tuple[int, ...]) -> pd.DataFrame:
    """A row a game. A mean over only the seeds that went well would flatter a learner, so a failure is an error."""
    played = contest.play(learners, seeds, _outcome)
    games = [{"learner": label} | row for label, rows in played.items() for row in rows]
    for game in games:
        if "error" in game:
            raise InputError(f"the learner {game['learner']!r} failed on seed {game['seed']}: {game['error']}")
    return pd.DataFrame(games)


def _mean_curves(labels: pd.Series, curves: pd.Series) -> pd.DataFrame:
    means = []
    for label, of_seeds in curves.groupby(labels, sort=False):
        # A round whose prefix has no comparator for some seed is left out for all.
        regrets = pd.DataFrame(list(of_seeds)).dropna(axis="columns").sort_index(axis="columns")
        columns = {"learner": label, "t": regrets.columns, "regret": regrets.mean(), "standard_error": regrets.sem()}
        means.append(pd.DataFrame(columns))
    return pd.concat(means, ignore_index=True)


class _Line(NamedTuple):
    """A row of `table` or of `trials`. Its parts are kept apart, since an option may have the name of a result."""

    label: str
    options: dict[str, Any]
    results: Row


def _means(chosen: dict[str, Variant], games: pd.DataFrame) -> list[_Line]:
    lines = []
    for label, own in games.groupby("learner", sort=False):
        results = {"regret": own.regret.mean(), "standard_error": own.regret.sem(), "total_loss": own.total_loss.mean()}
        lines.append(_Line(label, chosen[label].options, results))
    return lines


def _option_columns(candidates: dict[str, list[Variant]]) -> dict[str, str]:
    """Each option's column: its name, with "_option" added if a column of either table has that name."""
    columns = {name: name for tried in candidates.values() for name in tried[0].options}
    for name in columns.keys() & {"learner", *RESULTS, *SCORES}:
        while columns[name] in columns:
            columns[name] += "_option"
    return columns


def _frame(lines: list[_Line], columns: dict[str, str], results: list[str]) -> pd.DataFrame:
    """A table with the options between the label and the results."""
    options = [{columns[name]: value for name, value in line.options.items()} for line in lines]
    rows = [{"learner": line.label} | own | line.results for line, own in zip(lines, options, strict=True)]
    return pd.DataFrame(rows, columns=["learner", *dict.fromkeys(chain(*options)), *results])

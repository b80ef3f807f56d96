from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import regretlab as rl

G = np.random.default_rng(0).normal([0.3, -0.2, 0.0], 1, (60, 3))
LOSSES, BOX = rl.losses.Linear(G), rl.Box(3)
ETAS = [0.001, 0.03, 0.1, 0.3, 30.0]
compare = partial(rl.compare, workers=1)


def descent(eta, seed=None, rounds=None):
    """Projected gradient descent's regret after each round."""
    rows = G if seed is None else G[np.random.default_rng(seed).permutation(len(G))[:rounds]]
    w, paid = np.zeros(3), []
    for g in rows:
        paid.append(g @ w)
        w = np.clip(w - eta * g, -1, 1)
    return np.cumsum(paid) + abs(rows.cumsum(axis=0)).sum(axis=1)


class Descent(rl.Learner):
    def __init__(self, domain, boost=1.0, **options):
        super().__init__(domain, **options)
        self.boost = boost

    def pose(self, round):
        return rl.Subproblem(self.domain, self.boost * self.rate(round.t) * round.gradient - round.point, a=1.0)


class Still(rl.Learner):
    def pose(self, round):
        return None


@pytest.mark.parametrize("rounds", [None, 40])
def test_it_tunes_on_other_shuffles_and_reports_as_numpy_does(rounds):
    learners = {"built in": rl.MirrorDescent(BOX), "own": Descent(BOX), "function": lambda eta: rl.COMiD(BOX, eta=eta)}
    result = compare(learners, LOSSES, rounds, tune={"eta": ETAS}, seeds=4, shuffle=True)
    scores = np.array([np.mean([descent(eta, seed, rounds)[-1] for seed in (4, 5, 6)]) for eta in ETAS])
    best = ETAS[scores.argmin()]
    curves = np.array([descent(best, seed, rounds) for seed in range(4)])
    mean, error = curves.mean(axis=0), curves.std(axis=0, ddof=1) / 2

    assert list(result.table.learner) == list(learners) and (result.table.eta == best).all()
    assert np.allclose(result.table.regret, mean[-1]) and np.allclose(result.table.standard_error, error[-1])
    assert np.allclose(np.diff(result.trials.score[:5]), np.diff(scores))
    assert np.allclose(result.games.regret, np.tile(curves[:, -1], 3))
    assert np.allclose(result.curves.regret, mean[result.curves.t - 1])
    assert np.allclose(result.curves.standard_error, error[result.curves.t - 1])

    axes = Figure().subplots()
    assert result.plot(ax=axes) is axes.figure
    t, drawn = axes.lines[0].get_data()
    band = axes.collections[0].get_paths()[0].vertices
    at_the_end = band[band[:, 0] == len(mean), 1]
    assert np.allclose(drawn, mean[np.asarray(t) - 1])
    assert np.allclose([at_the_end.min(), at_the_end.max()], [mean[-1] - error[-1], mean[-1] + error[-1]])


def test_workers_give_the_same_table():
    run = partial(rl.compare, [Descent(BOX)], LOSSES, tune={"eta": ETAS}, seeds=2, shuffle=True)
    assert run(workers=2).table.equals(run(workers=1).table)


@pytest.mark.parametrize(
    ("etas", "said"), [([1e-3, 1e-5, 1e-4], "largest"), ([3.0, 0.3, 1.0], "smallest"), ([1e-4, 0.1, 30.0], None)]
)
def test_a_best_value_at_the_edge_is_said(etas, said):
    result = compare([rl.COMiD(BOX)], LOSSES, tune={"eta": etas}, seeds=3, shuffle=True)
    assert len(result.notes) == bool(said)
    assert all(said in note and "edge of the grid" in note and note in result.to_latex() for note in result.notes)
    assert ("edge" in str(result)) == bool(said)


def test_tuning_on_the_reported_order_is_said():
    result = compare([rl.COMiD(BOX)], LOSSES, tune={"eta": ETAS})
    assert np.isclose(result.table.regret[0], min(descent(eta)[-1] for eta in ETAS))
    assert "in hindsight" in result.notes[-1] and np.isnan(result.table.standard_error[0])
    assert all("Tuned in hindsight." in text and "Tuned on" not in text for text in (str(result), result.to_latex()))


@pytest.mark.parametrize("tune", [True, {"eta": [0.1, 1.0]}])
def test_learners_with_no_rate_just_play(tune):
    simplex = rl.Simplex(3)
    plain = [rl.FTL(simplex), rl.AdaHedge(simplex), rl.CoinBetting(simplex), Still(simplex)]
    result = compare([*plain, rl.IOL(simplex)], LOSSES, tune=tune)
    assert np.allclose(result.table.regret[:4], [rl.play(learner, LOSSES).regret for learner in plain])
    assert list(result.table.eta.isna()) == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("make", "option"),
    [
        (partial(rl.FTRL, BOX, linearize=True, penalty=rl.L1(0.1), start=[0.5, 0, 0]), "eta"),
        (partial(rl.RDA, BOX, penalty=rl.L1(0.1)), "beta"),
        (partial(rl.MirrorDescent, rl.Simplex(3), regularizer=rl.Entropy(), two_step=True), "eta"),
        (partial(rl.MixedBregmanFTRL, BOX), "eta"),
        (partial(rl.AdaGrad, BOX, form="dual", ridge=0.5), "eta"),
        (partial(rl.FTRLProximal, BOX, penalty_once=True), "eta"),
        (partial(rl.OnlineNewtonStep, BOX), "gamma"),
        (partial(rl.OnlineFrankWolfe, BOX, step=0.2), "eta"),
        (partial(rl.BanditGradient, BOX, points=2), "eta"),
        (partial(Descent, BOX, boost=3.0), "eta"),
        (lambda **rate: rl.Batched(rl.IOL(BOX, **rate), 5), "eta"),
        (lambda **rate: rl.Delayed(rl.COMiD(BOX, **rate), 2), "eta"),
        (lambda **rate: rl.Optimistic(rl.COMiD(BOX, **rate)), "eta"),
    ],
)
def test_the_value_in_the_table_gives_the_regret_in_the_table(make, option):
    result = compare([make()], LOSSES, tune=True)
    row = result.table.iloc[0]
    assert len(result.trials) == 13
    assert np.isclose(row.regret, rl.play(make(**{option: row[option]}), LOSSES).regret)


def test_a_schedule_is_scaled():
    class Renamed(Descent):
        def __init__(self, region, eta):
            super().__init__(region, eta=eta)

    result = compare([Renamed(BOX, lambda t: 2.0), rl.COMiD(BOX, eta=np.full(60, 2.0))], LOSSES, tune=True)
    best = min(descent(2 * digit * 10.0**power)[-1] for digit in (1, 3) for power in range(-3, 3))
    assert np.allclose(result.table.regret, best) and "× given" in str(result)


def test_each_learner_may_have_its_own_grid():
    learners = {"a": Descent(BOX), "b": rl.COMiD(BOX), "c": lambda T: rl.COMiD(BOX, eta=1 / T)}
    result = compare(learners, LOSSES, tune={"eta": [0.2], "a": {"eta": [0.01, 0.02], "boost": [1, 3]}})
    best = min(descent(eta)[-1] for eta in (0.01, 0.02, 0.03, 0.06))
    assert np.allclose(result.table.regret, [best, descent(0.2)[-1], descent(1 / 60)[-1]])


def test_an_adversary_and_an_oracle_act_as_in_a_sweep():
    learner, adversary = rl.IOL(BOX, eta=0.1), rl.adversaries.RandomSigns()
    result = compare([learner], adversary, 30, seeds=[2, 5], oracle=rl.Oracle(delta=0.01, spend="random"))
    swept = rl.sweep(learner, adversary, 30, seeds=[2, 5], deltas=0.01, spends="random", workers=1)
    assert np.allclose(result.games.regret, swept.regret)
    assert not any("hindsight" in note for note in compare([learner], adversary, 30, tune=True).notes)


def test_a_value_that_fails_is_left_out_and_said():
    result = compare([rl.COMiD(BOX)], LOSSES, tune={"eta": [np.ones(3), 0.1]})
    assert np.isclose(result.table.regret[0], descent(0.1)[-1]) and "1 of 2 variants failed" in result.notes[0]


def test_different_sets_are_said():
    assert not compare([rl.FTL(rl.Box(3)), rl.IOL(rl.Box(3))], LOSSES).notes
    assert "its own best fixed point" in compare([rl.FTL(BOX), rl.FTL(rl.Ball(3))], LOSSES).notes[0]


def test_labels_stay_text():
    label = r"[_a] 5% & $\bad{x}$ #1 η--<"
    result = compare({"_first": rl.FTL(BOX), label: rl.COMiD(BOX, eta=0.1)}, LOSSES, seeds=3, shuffle=True)
    regrets = [descent(0.1, seed)[-1] for seed in range(3)]
    error = np.std(regrets, ddof=1) / 3**0.5
    digits = 1 - int(np.floor(np.log10(error)))
    escaped = r"{[}\_a] 5\% \& \$\textbackslash{}bad\{x\}\$ \#1 $\eta$-{}-\textless{}"
    assert rf"{escaped} & ${np.mean(regrets):.{digits}f} \pm {error:.{digits}f}$ \\" in result.to_latex()
    assert label in str(result)
    figure = result.plot()
    figure.draw_without_rendering()
    assert {text.get_text() for text in figure.axes[0].get_legend().get_texts()[:-1]} == {"_first", label}


class Halving(Descent):
    def __init__(self, domain, boost):
        super().__init__(domain, boost / 2, eta=0.1)


@pytest.mark.parametrize(
    ("learners", "options", "cause"),
    [
        ([rl.IOL], {}, "must be a learner"),
        ([lambda eta: rl.IOL(BOX, eta=eta)], {}, "its function needs eta"),
        ([lambda T: rl.IOL(BOX, eta=1 / T)], {"tune": {"T": [1, 2]}}, "T gets the horizon"),
        ([Halving(BOX, 1.0)], {"tune": {"boost": [1, 2]}}, "pass a function such as lambda boost"),
        ([rl.FTL(BOX)], {"tune": {"eta": [1]}}, "no learner has that option"),
        ([rl.FTL(BOX)], {"tune": {"FTL": {"eta": [1]}}}, "'FTL' has no such option"),
        ([rl.IOL(BOX)], {"tune": {"iol": {"eta": [1]}}}, "the labels are 'IOL'"),
        ([rl.IOL(BOX)], {"tune": [0.1, 1]}, "tune must be True, or a dict"),
        ([rl.IOL(BOX)], {"tune": {"eta": [-1, 1]}}, "eta must be"),
        ([rl.IOL(BOX)], {"seeds": 3, "tuning_seeds": [2, 9]}, "seed 2 is in both"),
        ([rl.IOL(BOX)], {"seeds": 0}, "seeds must be a whole number of at least 1"),
        ([rl.IOL(BOX)], {"rounds": 61, "shuffle": True}, "only 60 losses"),
        ([Descent(BOX)], {}, "'Descent' failed on seed 0.*pass eta"),
    ],
)
def test_a_mistake_is_named(learners, options, cause):
    with pytest.raises(rl.InputError, match=cause):
        compare(learners, LOSSES, **options)


def test_a_ridge_of_zero_is_no_edge_to_go_beyond():
    result = compare([rl.AdaGrad(BOX, eta=0.1)], LOSSES, tune={"ridge": [0, 1e3, 1e6]}, seeds=2, shuffle=True)
    assert result.table.ridge[0] == 0 and not result.notes


def test_a_rate_that_the_grid_passes_by_is_said():
    learners = {"tuned": rl.COMiD(BOX), "RDA": rl.RDA(BOX), "given": rl.RDA(BOX, beta=3), "FTL": rl.FTL(BOX)}
    result = compare(learners, LOSSES, tune={"eta": ETAS}, seeds=2, shuffle=True)
    assert [note.partition(",")[0] for note in result.notes] == ["RDA: its beta was not tuned"]
    assert not compare(learners, LOSSES, seeds=2, shuffle=True).notes


def test_seeds_that_change_nothing_are_said():
    (note,) = compare([rl.COMiD(BOX)], LOSSES, seeds=3).notes
    assert "every seed gave the same regrets" in note


@pytest.mark.parametrize("schedule", [lambda eta: lambda t: eta, lambda eta: np.full(len(G), eta)])
def test_a_schedule_with_no_name_is_known_by_its_place(schedule):
    learners = [rl.COMiD(BOX), rl.FTL(BOX)]
    result = compare(learners, LOSSES, tune={"eta": list(map(schedule, ETAS))})
    place = 1 + np.argmin([descent(eta)[-1] for eta in ETAS])
    assert f"grid value #{place} " in str(result) and rf"grid value \#{place} " in result.to_latex()
    assert "as given" in str(compare(learners, LOSSES, tune={"eta": [schedule(0.1)]}))


def test_mathematical_signs_in_a_label_become_commands():
    latex = compare({"w₁ ∝ t⁻¹": rl.FTL(BOX)}, LOSSES).to_latex()
    assert r"w\textsubscript{1} $\propto$ t\textsuperscript{$-$}\textsuperscript{1} &" in latex


def test_a_users_axes_keep_their_type_and_frame():
    axes = Figure().subplots()
    axes.xaxis.label.set_fontsize(14)
    compare([rl.FTL(BOX)], LOSSES).plot(ax=axes)
    assert axes.xaxis.label.get_fontsize() == 14 and axes.spines["top"].get_visible()


def test_an_option_may_have_the_name_of_a_column():
    def make(score, error, regret, learner, standard_error, total_loss, score_option):
        return rl.COMiD(BOX, eta=score * error * regret * learner * standard_error * total_loss * score_option)

    ones = {name: [1] for name in ("regret", "learner", "standard_error", "total_loss", "score_option")}
    result = compare({"mine": make}, LOSSES, tune={"score": ETAS, "error": [2]} | ones)
    regrets = np.array([descent(2 * eta)[-1] for eta in ETAS])
    row, trials = result.table.iloc[0], result.trials
    assert (row.learner, row.score_option_option, row.error_option) == ("mine", ETAS[regrets.argmin()], 2)
    assert np.isclose(row.regret, regrets.min()) and row.regret_option == row.learner_option == row.score_option == 1
    assert list(trials.score_option_option) == ETAS and trials.error.isna().all()
    assert np.allclose(np.diff(trials.score), np.diff(regrets))
    assert "error_option" in str(result) and r"error\_option" in result.to_latex()

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context, datasets
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import regretlab as rl
from regretlab import OnlineClassifier, OnlineRegressor

RNG = np.random.default_rng(3)
X = RNG.normal(size=(60, 4))
Y = X @ [1, -2, 0, 0] + 3
LABELS = np.where(Y > 3, 1, -1)
PLAIN = {"scale": False, "fit_intercept": False, "shuffle": False, "epochs": 1}
ALGORITHMS = ["iol", "comid", "rda"]


@parametrize_with_checks(
    [
        OnlineClassifier(),
        OnlineRegressor(),
        OnlineClassifier(algorithm="rda", loss="hinge", l1=1e-4),
        OnlineRegressor(algorithm="comid", l2=1e-4),
    ],
    expected_failed_checks=lambda estimator: dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "a row of weight 2 is one round and not two, and the order of the rounds matters",
    ),
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def score(model, data):
    return cross_val_score(model, data.data, data.target, cv=KFold(4, shuffle=True, random_state=0)).mean()


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine, datasets.load_digits])
def test_raw_features_classify_about_as_well_as_a_batch_fit_on_scaled_ones(load):
    data = load()
    batch = score(make_pipeline(StandardScaler(), LogisticRegression()), data)
    for algorithm in ALGORITHMS:
        assert score(OnlineClassifier(algorithm=algorithm), data) > batch - 0.03, algorithm


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_raw_features_regress_about_as_well_as_least_squares(algorithm, loss):
    data = datasets.load_diabetes(scaled=False)
    assert score(OnlineRegressor(algorithm=algorithm, loss=loss), data) > score(LinearRegression(), data) - 0.05


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_the_defaults_match_or_beat_scikit_learns_sgd(name):
    data = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours, sgd = (OnlineRegressor, SGDRegressor) if name == "diabetes" else (OnlineClassifier, SGDClassifier)
    folds = RepeatedKFold(n_splits=5, n_repeats=1 if name == "digits" else 4, random_state=0)
    theirs = cross_val_score(make_pipeline(StandardScaler(), sgd(random_state=0)), *data, cv=folds).mean()
    tie = 0.002 if name == "diabetes" else 0  # There both reach the score of least squares.
    assert cross_val_score(ours(), *data, cv=folds).mean() >= theirs - tie


def test_fit_averages_the_ends_of_its_last_passes():
    options = PLAIN | {"epochs": 5, "eta": 0.3}
    losses = rl.losses.Logistic(np.tile(X, (5, 1)), np.tile(LABELS, 5))
    iterates = rl.play(rl.IOL(rl.Space(4), eta=rl.Power(0.3, -0.5)), losses).iterates
    assert_allclose(OnlineClassifier(**options).fit(X, LABELS).coef_[0], iterates[[180, 240, 300]].mean(axis=0))
    assert_allclose(OnlineClassifier(average=False, **options).fit(X, LABELS).coef_[0], iterates[-1])


@pytest.mark.parametrize("algorithm", ["adagrad", "ftrl-proximal"])
def test_the_adaptive_learners_fit_raw_features(algorithm):
    for kind, data, least in [
        (OnlineClassifier, datasets.load_breast_cancer(return_X_y=True), 0.95),
        (OnlineRegressor, datasets.load_diabetes(return_X_y=True, scaled=False), 0.45),
    ]:
        train, test, known, truth = train_test_split(*data, shuffle=False)
        assert kind(algorithm=algorithm, epochs=2).fit(train, known).score(test, truth) > least


WEIGHTS = np.random.default_rng(1).uniform(0.1, 3, 60)


def built(family, **options):
    return lambda dim: family(rl.Space(dim), penalty=rl.L1(0.02) + rl.L2(0.1), **options)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("name", "learner"),
    [
        ("iol", built(rl.IOL, eta=rl.Power(0.01, -0.5))),
        ("comid", built(rl.COMiD, eta=rl.Power(0.01, -0.5))),
        ("rda", built(rl.RDA, beta=rl.Power(100, 0.5))),
        ("adagrad", built(rl.AdaGrad, eta=0.01, ridge=1)),
        ("ftrl-proximal", built(rl.FTRLProximal, eta=0.01, ridge=1)),
    ],
)
def test_a_weight_multiplies_its_rows_loss(name, learner, named, form):
    options = {"algorithm": name, "eta": 0.01, "l1": 0.02, "l2": 0.1} if named else {"algorithm": learner}
    model = OnlineRegressor(**options, **PLAIN)
    for part in np.split(np.arange(60), [1, 25]):
        model.partial_fit(form(X[part]), Y[part], sample_weight=WEIGHTS[part])
    roots = WEIGHTS**0.5  # A square takes its weight inside.
    assert_allclose(model.coef_, rl.play(learner(4), rl.losses.Squared(X * roots[:, None], Y * roots)).iterates[-1])


def test_weighted_logistic_steps_are_those_of_numpy():
    w = np.zeros(4)
    for t, (x, y, weight) in enumerate(zip(X, LABELS, WEIGHTS, strict=True), 1):
        w += 0.3 / t**0.5 * weight * expit(-y * x @ w) * y * x
    assert_allclose(OnlineClassifier(algorithm="comid", eta=0.3, **PLAIN).fit(X, LABELS, WEIGHTS).coef_, [w])


def test_a_learner_that_keeps_its_losses_keeps_their_weights(tmp_path):
    model = OnlineRegressor(algorithm=lambda dim: rl.FTRL(rl.Space(dim), eta=1), **PLAIN)
    model.fit(X[:9], Y[:9], WEIGHTS[:9]).players_[0].save(tmp_path / "player.zip")
    ridge = Ridge(fit_intercept=False).fit(X[:9], Y[:9], WEIGHTS[:9])
    assert_allclose(model.coef_, ridge.coef_, atol=1e-5)
    game = rl.load(tmp_path / "player.zip").game()
    assert_allclose(game.sequence.values(np.zeros(4)), WEIGHTS[:9] * Y[:9] ** 2 / 2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_weights_in_any_unit_give_weighted_least_squares(algorithm, unit):
    curved, weights = Y + 3 * X[:, 2] ** 2, unit * np.where(X[:, 2] > 0, 5, 1)
    exact = LinearRegression().fit(X, curved, weights)
    model = OnlineRegressor(algorithm=algorithm, epochs=200).fit(X, curved, weights)
    assert abs(LinearRegression().fit(X, curved).coef_ - exact.coef_).max() > 1
    assert_allclose(model.coef_, exact.coef_, atol=0.1)
    assert model.score(X, curved, weights) == pytest.approx(exact.score(X, curved, weights), abs=0.005)


@pytest.mark.parametrize("algorithm", ["comid", "rda"])
def test_a_heavy_row_stops_at_its_target(algorithm):
    model = OnlineRegressor(algorithm=algorithm, eta=0.5, **PLAIN).fit([[0.6, 0.8]], [2], sample_weight=1e6)
    assert model.predict([[0.6, 0.8]]) == pytest.approx(2)


@pytest.mark.parametrize(("kind", "targets"), [(OnlineClassifier, LABELS), (OnlineRegressor, Y)])
def test_a_weight_of_zero_drops_its_row(kind, targets):
    kept = WEIGHTS > 1
    model = kind(l2=0.1).fit(np.where(kept[:, None], X, 1e9), targets, WEIGHTS * kept)
    expected = kind(l2=0.1).fit(X[kept], targets[kept], WEIGHTS[kept]).coef_
    assert_array_equal(model.coef_, expected)
    assert_array_equal(model.partial_fit(X, targets, sample_weight=0).coef_, expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (-WEIGHTS, "negative"),
        (WEIGHTS * np.nan, r"sample_weight\[0\]"),
        (np.ma.masked_less(WEIGHTS, 1), "sample_weight"),
        (WEIGHTS[1:], "60 rows"),
        (0, "zero for every row"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(rl.InputError, match=message):
        OnlineRegressor().fit(X, Y, weights)


def test_a_stream_of_single_raw_rows_is_learnt():
    train, test, known, truth = train_test_split(*datasets.load_breast_cancer(return_X_y=True), random_state=0)
    model = OnlineClassifier()
    for row, label in zip(train[:150], known, strict=False):
        model.partial_fit([row], [label], classes=[0, 1])
    assert model.score(test, truth) > 0.92


def test_the_units_of_the_data_do_not_matter():
    units, offsets = np.array([1e-6, 1, 1e3, 1e9]), np.array([0, 1e4, -5, 1e9])
    model = OnlineRegressor(epochs=30).fit(X * units + offsets, 1e5 * Y)
    assert_allclose(model.coef_ * units / 1e5, [1, -2, 0, 0], atol=1e-6)
    assert_allclose(model.predict(X * units + offsets) / 1e5, Y, atol=1e-5)


@pytest.mark.parametrize("form", [np.array, sp.csr_array, sp.coo_matrix])
def test_unscaled_it_is_plain_gradient_descent(form):
    w, rows = np.zeros(5), np.c_[X, np.ones(60)]
    for t, (x, y) in enumerate(zip(rows, LABELS, strict=True), 1):
        w += 0.3 / t**0.5 * expit(-y * x @ w) * y * x
    model = OnlineClassifier(algorithm="comid", eta=0.3, scale=False)
    for part in np.split(np.arange(60), [1, 25]):
        model = pickle.loads(pickle.dumps(model.partial_fit(form(X[part]), LABELS[part], classes=[-1, 1])))
    assert_allclose(np.c_[model.coef_, model.intercept_], [w])
    assert_allclose(model.predict_proba(form(X))[:, 1], expit(rows @ w))


def test_any_learner_and_oracle_can_train_it():
    oracle = rl.Oracle(delta=0.01, spend="random")
    model = OnlineRegressor(algorithm=lambda dim: rl.FTRL(rl.Ball(dim), eta=1), oracle=oracle, **PLAIN).fit(X, Y)
    game = rl.play(rl.FTRL(rl.Ball(4), eta=1), rl.losses.Squared(X, Y), oracle=oracle)
    assert_allclose(model.coef_, game.iterates[-1])
    assert model.intercept_ == 0


def test_each_class_is_played_against_the_rest():
    names = np.array(["low", "mid", "top"])[np.digitize(Y, [2, 4])]
    model = OnlineClassifier().fit(X, names)
    for name, scores in zip(model.classes_, model.decision_function(X).T, strict=True):
        assert_allclose(scores, OnlineClassifier().fit(X, names == name).decision_function(X))


def test_an_l1_penalty_gives_exact_zeros():
    model = OnlineRegressor(algorithm="rda", l1=0.05).fit(X, Y)
    assert_array_equal(model.coef_ != 0, [True, True, False, False])


def test_wide_sparse_data_stays_sparse():
    columns = RNG.integers(20, size=200)
    rows = sp.csr_array((np.full(200, 1e3), (np.arange(200), columns * 1000)), shape=(200, 20_000))
    assert OnlineClassifier(algorithm="comid", epochs=2).fit(rows, columns % 2).score(rows, columns % 2) == 1
    assert OnlineRegressor(algorithm="comid").fit(rows, columns).score(rows, columns) > 0.85


def mixed_columns(rows=150):
    """Columns far from zero, constant, empty, and with 60%, 40%, 10% and 2% of values; and a linear response."""
    random = np.random.default_rng(0)
    thinned = random.uniform(1, 2, (rows, 4)) * (random.random((rows, 4)) < [0.6, 0.4, 0.1, 0.02])
    features = np.c_[random.normal([50, -3], [2, 0.1], (rows, 2)), np.full(rows, 0.1), np.zeros(rows), thinned]
    return features, features @ [1, 10, 0, 0, 1, -1, 2, 3] - 20


@pytest.mark.parametrize("algorithm", [*ALGORITHMS, lambda dim: rl.FTRL(rl.Ball(dim), eta=0.05, linearize=True)])
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute", "logistic", "hinge"])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_sparse_rows_fit_as_the_same_dense_rows_do(algorithm, loss, scale, fit_intercept):
    features, targets = mixed_columns()
    kind, classes = OnlineRegressor, {}
    if loss in ("logistic", "hinge"):
        kind, classes, targets = OnlineClassifier, {"classes": [0, 1, 2]}, np.digitize(targets, [0, 2])

    def weights(form):
        options = {"loss": loss, "algorithm": algorithm, "scale": scale, "fit_intercept": fit_intercept}
        whole, stream = kind(epochs=2, **options).fit(form(features), targets), kind(**options)
        for part in np.split(np.arange(len(targets)), [1, 2, 40]):
            stream.partial_fit(form(features[part]), targets[part], **classes)
        return [np.append(model.coef_, model.intercept_) for model in (whole, stream)]

    assert_allclose(weights(sp.csr_matrix), weights(np.array), rtol=1e-6, atol=1e-8)


def test_sparse_rows_far_from_zero_reach_the_least_squares_fit():
    features, targets = mixed_columns()
    model = OnlineRegressor(epochs=100).fit(sp.csc_array(features), targets)
    assert_allclose(model.coef_, [1, 10, 0, 0, 1, -1, 2, 3], atol=1e-3)


def test_repeated_entries_and_stored_zeros_count_as_their_cells_value():
    features, targets = mixed_columns()
    rows, width = features.shape
    halves = np.repeat(features.ravel() / 2, 2), np.tile(np.repeat(np.arange(width), 2), rows)
    stored = sp.csr_array((*halves, 2 * width * np.arange(rows + 1)))
    assert_allclose(*(OnlineRegressor().fit(form, targets).coef_ for form in (stored, features)), atol=1e-8)
    assert stored.nnz == 2 * features.size


@pytest.mark.parametrize("algorithm", ["comid", lambda dim: rl.COMiD(rl.Space(dim), eta=0.01)])
def test_centring_does_not_fill_sparse_rows(algorithm):
    random = np.random.default_rng(0)
    years = random.normal(2000, 10, (2000, 1))
    rows = sp.hstack([years, sp.random_array((2000, 10_000), density=1e-4, rng=random)], format="csr")
    model = OnlineRegressor(algorithm=algorithm, epochs=1).fit(rows[:9], years[:9, 0])  # Compiles.
    tracemalloc.start()
    model.fit(rows, years[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6 and model.score(rows, years[:, 0]) > 0.99  # Dense, the rows would take 160 MB.


@pytest.mark.parametrize("algorithm", ["comid", "rda"])
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize(("usual", "rare"), [(0, 3), (0, 300), (1, 3)])
def test_rare_features_do_not_wreck_a_gradient_step(algorithm, loss, usual, rare):
    random = np.random.default_rng(0)
    features = np.c_[random.normal(size=(2000, 3)), usual + np.eye(2000, rare)]
    targets = features[:, :3] @ [1, 2, 3] + random.normal(0, 0.1, 2000)
    for seed in range(4):
        model = OnlineRegressor(algorithm=algorithm, loss=loss, random_state=seed)
        assert model.fit(features, targets).score(features, targets) > 0.99


@pytest.mark.parametrize("algorithm", ["comid", "rda"])
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute", "logistic", "hinge"])
@pytest.mark.parametrize("place", [0, 900])
def test_one_long_row_does_not_wreck_a_gradient_step(algorithm, loss, place):
    features = np.random.default_rng(0).normal(size=(1000, 3))
    kind = OnlineClassifier if loss in ("logistic", "hinge") else OnlineRegressor
    targets = features @ [1, 2, -1] > 0 if kind is OnlineClassifier else features @ [1, 2, -1]
    spoilt, answers = features.copy(), targets.copy()
    spoilt[place] *= -1e4
    if loss == "squared":  # One wrong answer would decide even the exact least-squares fit. The others withstand it.
        answers[place] *= -1e4
    model = kind(algorithm=algorithm, loss=loss, scale=False, shuffle=False).fit(spoilt, answers)
    assert model.score(features, targets) > 0.95


@pytest.mark.parametrize("algorithm", ["comid", "rda"])
def test_a_step_on_the_squared_loss_stops_at_the_target(algorithm):
    # From 0, the plain step is eta y x, which predicts 0.5 y on the first row and 12.5 y on the second.
    for row, predicted in [([0.6, 0.8], 1), ([3, 4], 2)]:
        model = OnlineRegressor(algorithm=algorithm, eta=0.5, **PLAIN).fit([row], [2])
        assert model.predict([row]) == pytest.approx(predicted)


def test_a_row_whose_length_overflows_is_refused():
    with pytest.raises(rl.InputError, match=r"X\[1\] is too large"):
        OnlineRegressor(algorithm="comid", scale=False).fit([[1], [1e200]], [1, 2])


def test_dense_and_sparse_batches_can_follow_each_other():
    for forms in ([np.array, sp.csr_array], [sp.csr_array, np.array]):
        model = OnlineRegressor()
        for form in forms * 3:
            model.partial_fit(form(X), Y)
        assert model.score(X, Y) > 0.99


def test_it_works_in_a_search_with_data_frames():
    frame, labels = datasets.load_wine(return_X_y=True, as_frame=True)
    with config_context(transform_output="pandas"):
        search = GridSearchCV(OnlineClassifier(), {"l1": [0, 10]}, cv=2).fit(frame, labels)
    assert search.best_params_ == {"l1": 0}


def test_only_the_logistic_loss_has_probabilities():
    assert not hasattr(OnlineClassifier(loss="hinge"), "predict_proba")


@pytest.mark.parametrize(
    "batch",
    [
        (X, LABELS * 2),
        (X * np.nan, LABELS),
        (X[:, :2], LABELS),
        (X, LABELS, [0, 1]),
        (X, LABELS.astype(str)),
        (X * 1e200, LABELS),
    ],
    ids=["label", "nan", "width", "classes", "text", "overflow"],
)
def test_a_refused_batch_leaves_no_trace(batch):
    model, control = (OnlineClassifier().partial_fit(X[:9], LABELS[:9], [-1, 1]) for _ in range(2))
    with pytest.raises(ValueError):
        model.partial_fit(*batch)
    assert_array_equal(model.partial_fit(X, LABELS).coef_, control.partial_fit(X, LABELS).coef_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, "loss must be one of 'squared'"),
        ({"algorithm": "sgd"}, "algorithm must be"),
        ({"algorithm": lambda dim: rl.FTL(rl.Ball(dim)), "l1": 1}, "named algorithm"),
        ({"algorithm": lambda dim: rl.FTL(rl.Ball(2))}, "dimension 5"),
        ({"eta": -1}, "eta"),
        ({"l1": -1}, "l1"),
        ({"epochs": 0}, "epochs"),
        ({"average": 10}, "average"),
        ({"oracle": "scs"}, "oracle"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(rl.InputError, match=message):
        OnlineRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("weight", [None, 2])
def test_a_model_does_not_grow_with_its_stream(weight):
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = rl.OnlineRegressor().partial_fit(X, X[:, 0])
    size = len(pickle.dumps(model))
    for _ in range(20):
        model.partial_fit(X, X[:, 0], sample_weight=weight)
    assert len(pickle.dumps(model)) < size + 100 < X.nbytes

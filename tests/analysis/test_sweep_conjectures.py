import pytest

import regretlab as rl

SLOPES = rl.losses.Linear([[1]] * 4)
LEARNER = rl.IOL(rl.Box(1), eta=0.5)  # It plays 0, -1/2, -1, -1, for a regret of 3/2.


def constant(value, **options):
    return rl.Bound("mine", "regret", lambda f: value, **options)


def test_a_conjecture_has_columns_and_does_not_change_verified():
    (row,) = rl.sweep(LEARNER, SLOPES, conjectures=[constant(1.2)], workers=1).itertuples()
    assert (row.mine_quantity, row.mine_status, row.verified) == ("regret", "violated", True)
    assert (row.mine_measured, row.mine_bound, row.mine_ratio) == pytest.approx((1.5, 1.2, 1.25))


def test_a_cell_is_reused_only_for_the_same_conjecture(tmp_path):
    tables = [rl.sweep(LEARNER, SLOPES, conjectures=[constant(c)], workers=1, cache=tmp_path) for c in (1, 2, 2)]
    assert [table.attrs["reused"] for table in tables] == [0, 0, 1]
    assert [table.mine_status.item() for table in tables] == ["violated", "holds", "holds"]


def test_a_conjecture_recognises_a_users_class():
    class Still(rl.Learner):
        def pose(self, round):
            return None

    table = rl.sweep([Still(rl.Box(1)), LEARNER], SLOPES, conjectures=[constant(9, learners=(Still,))], workers=1)
    assert table.mine_status.tolist() == ["holds", "not applicable"]


def test_bad_conjectures_are_refused_before_any_game():
    for bad, message in [([len], "list of rl.Bound"), ([rl.Bound("regret", "regret", len)], "cannot be named")]:
        with pytest.raises(rl.InputError, match=message):
            rl.sweep(LEARNER, SLOPES, conjectures=bad, workers=1)

"""A learner whose regret is small on every interval of rounds, after Daniely, Gonen and Shalev-Shwartz (2015)."""

import numpy as np

import regretlab as rl


class StronglyAdaptive(rl.Learner):
    """For n = 1, 2, 4, ... an expert runs gradient descent at the rate for n rounds, and is judged anew that often."""

    def __init__(self, domain: rl.Set, lipschitz: float, diameter: float) -> None:
        super().__init__(domain)
        self.lipschitz, self.diameter = lipschitz, diameter

    def pose(self, round: rl.Round) -> np.ndarray:
        g, w, L, D = round.gradient, round.point, self.lipschitz, self.diameter
        experts = round.state.setdefault("experts", {"1": {"point": w, "weight": first_weight(1)}})
        for name, expert in experts.items():
            n, point = int(name), expert["point"]
            expert["weight"] *= 1 + first_weight(n) * np.vdot(g, w - point) / (L * D)
            eta = D / (L * np.sqrt(n))
            expert["point"] = round.solve(rl.Subproblem(self.domain, g - point / eta, a=1 / eta), point).point

        following = round.t + 1
        if following == 2 ** len(experts):
            experts[str(following)] = {"point": w}
        for name, expert in experts.items():
            if following % int(name) == 0:
                expert["weight"] = first_weight(int(name))
        weights = [expert["weight"] for expert in experts.values()]
        return np.average([expert["point"] for expert in experts.values()], axis=0, weights=weights)


def first_weight(n: int) -> float:
    return min(0.5, n**-0.5)


def interval_bound(first: int, last: int) -> rl.Bound:
    """One interval's guarantee. Each round adds the residual of one expert's step, whose 1/eta is at most L√t/D."""

    def formula(f):
        errors = f.gap + np.sqrt(2 * f.gap * f.L * f.D * np.sqrt(f.t))
        exact = (2 + np.sqrt(2)) * (2 + np.log(2 * last)) * f.L * f.D * np.sqrt(last - first + 1)
        return exact + errors[first - 1 : last].sum()

    return rl.Bound(f"rounds {first} to {last}", rl.IntervalRegret(first, last), formula)


if __name__ == "__main__":
    # The best point jumps from one end to the other, late in the game.
    line, losses = rl.Box(1), rl.losses.Linear([[1.0]] * 1900 + [[-1.0]] * 100)
    late = interval_bound(1901, 2000)
    for learner in (rl.MirrorDescent(line), StronglyAdaptive(line, lipschitz=1, diameter=2)):
        game = rl.play(learner, losses)
        print(f"{type(learner).__name__}: regret {game.interval_regret(1901, 2000):.1f} in the last 100 rounds")
    check = rl.verify(game, [late])[late.name]
    print(f"Its bound there is {check.bound:.0f}, which {check.status}.")

"""What the sources print for the example models, as claims that ``verify`` can judge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from exactmdp.examples import courses, operations_research, russell_norvig, sutton_barto
from exactmdp.model.mdp import MDP
lazy from exactmdp.checking.report import Report
lazy from exactmdp.checking.verification import verify  # building a model should not load the solvers

OWN, COPY, REPORT = "the authors' own file", "a third party's copy", "a secondary report"


@dataclass(frozen=True, eq=False)
class Printed:
    """Numbers that a source prints for one of the examples.

    Attributes
    ----------
    title
        The source, and what it prints.
    seen_in
        ``"the authors' own file"``; ``"a third party's copy"`` of the text, which may have copying errors; or
        ``"a secondary report"``, which does not show what the source itself prints.
    copy
        Which file or copy that was, as far as it is known.
    example, keywords
        The function that builds the model, and its arguments.
    claims
        The arguments for :func:`~exactmdp.verify`.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.examples.PRINTED["student_mdp/optimal"].verify().notes()
    ['Q(C3, pub): 8.4 is wrong; the true value rounds to 9.4']
    """

    title: str
    seen_in: str
    copy: str
    example: Callable[..., MDP]
    claims: Mapping[str, Any]
    keywords: Mapping[str, object] = field(default_factory=dict)

    def model(self) -> MDP:
        """The model that the numbers are about."""
        return self.example(**self.keywords)

    def verify(self) -> Report:
        """The verdict on each printed number."""
        return verify(self.model(), **self.claims)


def _source(name: str, seen_in: str, copy: str, example: Callable[..., MDP]) -> Callable[..., dict[str, Printed]]:
    def entry(
        key: str, what: str, keywords: Mapping[str, object] | None = None, **claims: object
    ) -> dict[str, Printed]:
        return {f"{example.__name__}/{key}": Printed(f"{name}: {what}", seen_in, copy, example, claims, keywords or {})}

    return entry


def _sutton_barto() -> dict[str, Printed]:
    book, unnamed = "Sutton and Barto", "a text of the book in a public repository"
    grid = _source(book, REPORT, "readers' transcriptions", sutton_barto.gridworld_5x5)
    corners = _source(book, REPORT, "readers' transcriptions", sutton_barto.gridworld_4x4)
    uniform = """
         3.3  8.8  4.4  5.3  1.5
         1.5  3.0  2.3  1.9  0.5
         0.1  0.7  0.7  0.4 -0.4
        -1.0 -0.4 -0.4 -0.6 -1.2
        -1.9 -1.3 -1.2 -1.4 -2.0"""
    optimal = """
        22.0 24.4 22.0 19.4 17.5
        19.8 22.0 19.8 17.8 16.0
        17.8 19.8 17.8 16.0 14.4
        16.0 17.8 16.0 14.4 13.0
        14.4 16.0 14.4 13.0 11.7"""
    found = grid("uniform", "Figure 3.2, the random policy", values=uniform, policy="uniform")
    found |= grid("optimal", "Figure 3.5, the optimal values", values=optimal)
    symmetric = ". {0} {1} {2} / {0} {3} {4} {1} / {1} {4} {3} {0} / {2} {1} {0} ."
    for sweeps, cells in {
        1: "-1.0 -1.0 -1.0 -1.0 -1.0",
        2: "-1.7 -2.0 -2.0 -2.0 -2.0",
        3: "-2.4 -2.9 -3.0 -2.9 -3.0",
        10: "-6.1 -8.4 -9.0 -7.7 -8.4",
        None: "-14 -20 -22 -18 -20",
    }.items():  # k sweeps from zero are the values with k steps left
        key, values = f"sweep {sweeps}" if sweeps else "limit", symmetric.format(*cells.split())
        found |= corners(key, f"Figure 4.1, {key}", {"horizon": sweeps}, values=values, policy="uniform")
    best = {state: {"right": "2 - sqrt(2)", "left": "sqrt(2) - 1"} for state in range(3)}
    return (
        found
        | _source(book, COPY, unnamed, sutton_barto.random_walk)("values", "Example 6.2", values="1/6 2/6 3/6 4/6 5/6")
        | _source(book, COPY, unnamed, sutton_barto.windy_gridworld)(
            "optimal", "Example 6.5, the shortest episode of 15 steps", values={(3, 0): "-15"}
        )
        | _source(book, COPY, unnamed, sutton_barto.short_corridor)(
            "best", "Example 13.1, the value at the best probability", values={0: "-11.6"}, policy=best
        )
    )


def _russell_norvig() -> dict[str, Printed]:
    third, fourth = "Russell and Norvig, 3rd edition", "Russell and Norvig, 4th edition"
    world, arrows = russell_norvig.world_4x3, "R R R . / U # U . / U L L L"
    text = _source(fourth, COPY, "a text of the Global printing in a public repository", world)
    free = {"step_reward": "r", "assume": ["r < 0"]}
    return (
        _source(third, REPORT, "aimacode/aima-java, ValueIterationTest.java", world)(
            "edition 3",
            "the utilities",
            values="0.812 0.868 0.918 . / 0.762 # 0.660 . / 0.705 0.655 0.611 0.388",
            optimal_policy=arrows,
        )
        | _source(fourth, REPORT, "stranger-the-unknown/aima-egitim, notes on chapter 17", world)(
            "edition 4",
            "the utilities",
            {"edition": 4},
            values="0.8516 0.9078 0.9578 . / 0.8016 # 0.7003 . / 0.7453 0.6953 0.6514 0.4279",
        )
        | _source(third, REPORT, "two sets of course notes", world)(
            "edition 3 ranges",
            "the ranges of the step reward",
            free,
            breakpoints=["-1.6284", "-0.0850", "-0.0221", ("-0.4278", "-0.0850"), ("-0.0221", "0")],
        )
        | text(
            "edition 4 ranges",
            "the ranges of the step reward",
            free | {"edition": 4},
            breakpoints=[
                *("-1.6497", "-0.7311", "-0.4526", "-0.0850", "-0.0273", "-0.0274"),
                *((None, "-1.6497"), ("-0.7311", "-0.4526"), ("-0.0850", "-0.0273"), ("-0.0274", "0")),
            ],
        )
        | text("edition 4 tie", "Left and Up tie in (3, 1)", {"edition": 4}, optimal_policy={(3, 1): ("L", "U")})
    )


def _operations_research() -> dict[str, Printed]:
    models, draft = operations_research, ("Puterman and Chan, 2025 draft", OWN, "martyput/MDP_book at commit b93a2a2")
    stock = _source("Puterman", REPORT, "NREL/dynamo, example/inventory/Inv_demo.m", models.inventory)
    chan = _source(*draft, models.puterman_chan_two_state)
    found = _source("QuantEcon, after Puterman", OWN, "the docstring of DiscreteDP", models.puterman_two_state)(
        "optimal", "the two-state model", values="-8.57142857 -20", optimal_policy={1: "a"}
    )
    for left, values, orders in (
        (1, "0 5 6 5", "0 0 0 0"),
        (2, "2 6.25 10 10.5", "2 0 0 0"),
        (3, "4.1875 8.0625 12.125 14.1875", "3 0 0 0"),
    ):
        keywords = {"discount": 1, "horizon": left}
        found |= stock(f"horizon {left}", f"inventory, horizon {left}", keywords, values=values, optimal_policy=orders)
    for policy, values in {
        "a11 a21": "-21.429 -50",
        "a11 a22": "27.188 25.625",
        "a12 a21": "-40 -50",
        "a12 a22": "30.147 27.941",
    }.items():
        found |= chan(policy, f"the policy {policy}", values=values, policy=policy.split())
    return (
        found
        | chan(
            "closed form",
            "equation 5.39",
            {"discount": "g"},
            values={1: "3*(1 - 2.7*g)/((1 - g)*(1 - 0.6*g))", 2: "3*(0.6*g - 0.5)/((1 - g)*(1 - 0.6*g))"},
            policy={1: "a11", 2: {"a21": "1/2", "a22": "1/2"}},
        )
        | chan("every discount", "one policy for every discount", {"discount": "g"}, optimal_policy="a12 a22")
        | _source(*draft, models.now_or_forever)("breakpoint", "Example 5.6", breakpoints=["1/2"])
        | _source("Howard", REPORT, "the Marmote library's Example MDP 22", models.automobile_replacement)(
            "optimal",
            "automobile replacement",
            values={1: "150.946"},
            optimal_policy={age: "keep" if 3 <= age <= 25 else 12 for age in range(1, 41)},
        )
    )


def _courses() -> dict[str, Printed]:
    slides = ("David Silver, lecture 2", COPY, "a text of the slides in a public repository")
    mrp, mdp = _source(*slides, courses.student_mrp), _source(*slides, courses.student_mdp)
    car = _source("Berkeley CS188", OWN, "BerkeleyAI/textbook, mdp/", courses.racing_car)
    toolbox = ("pymdptoolbox", OWN, "the docstrings of mdptoolbox/mdp.py")
    forest = _source(*toolbox, courses.forest)
    return (
        mrp("discounted", "the MRP at discount 0.9", values="-5.0 0.9 4.1 10 1.9 -7.6")
        | mrp("undiscounted", "the MRP at discount 1", {"discount": 1}, values="-13 1.5 4.3 10 0.8 -23")
        | mdp("uniform", "the MDP under the random policy", values="-2.3 -1.3 2.7 7.4", policy="uniform")
        | mdp("optimal", "the MDP's optimum", values="6 6 8 10", q_values="6 5 / 6 5 / 8 0 / 10 8.4")
        | car("sweep 1", "the racing car, sweep 1", {"horizon": 1}, values="2 1")
        | car("sweep 2", "the racing car, sweep 2", {"horizon": 2}, values="2.75 1.75")
        | car("slow", "the racing car, always slow", values="2 2", policy={"cool": "slow", "warm": "slow"})
        | car("optimal", "the racing car's best policy", optimal_policy="fast slow")
        | forest("policy iteration", "PolicyIteration", values="26.244 29.484 33.484")
        | forest("horizon 3", "FiniteHorizon", {"horizon": 3}, values="2.6973 5.9373 9.9373")
        | forest(
            "average",
            "RelativeValueIteration",
            {"discount": 1, "criterion": "average"},
            values={0: "3.2399999999999993"},
        )
        | forest(
            "value iteration",
            "ValueIteration, which stops early, held against V*",
            {"discount": "0.96"},
            values="5.93215488 9.38815488 13.38815488",
        )
        | _source(*toolbox, courses.toolbox_two_state)(
            "value iteration", "two states by an iteration that stops early, held against V*", values="40.0486 33.6537"
        )
        | _source("QuantEcon", OWN, "quantecon-notebooks-julia, discrete_dp.ipynb", courses.growth)(
            "optimal",
            "the growth model",
            values={0: "19.01740221695992", 15: "23.277617618874903"},
            optimal_policy="0 0 0 0 1 1 1 2 2 3 3 4 5 5 5 5",
        )
        | _source("Storm", OWN, "moves-rwth/storm-website, resources/", courses.knuth_yao_die)(
            "flips", "the die's expected flips", values={0: "3.666666667"}
        )
        | _source("Lecture notes on the random walk", OWN, "hkumath.hku.hk/~wkc/MathModel", courses.gamblers_ruin)(
            "closed form",
            "the gambler's ruin",
            values={i: f"(1 - ((1 - p)/p)^{i})/(1 - ((1 - p)/p)^5)" for i in range(1, 5)},
            policy={},
        )
    )


#: By ``"example/what"``. Numbers known only from memory are left out.
PRINTED = _sutton_barto() | _russell_norvig() | _operations_research() | _courses()

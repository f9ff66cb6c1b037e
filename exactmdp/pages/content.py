"""What Python hands to the script. ``script/content.d.ts`` declares the same shapes."""

from typing import Literal, TypedDict

type Ref = int  # the position of a node in the program
type Node = str | tuple[str | int | float, ...]  # a fraction, or an operation and its operands
type Slot = tuple[Literal["number", "ahead", "gain"], int]  # a node, or a state whose value is put in


class Case(TypedDict):
    """The numbers that hold where ``when`` does. Lists are by state, and then by action."""

    when: Ref
    region: int | None  # None for a point that was solved on its own
    caveat: str  # empty if the numbers are exact
    values: list[Ref]
    ahead: list[Ref]  # the values that the backups read
    q: list[list[Ref]]
    shares: list[list[Ref]]  # not 0 for the actions that stand out
    switches: list[int | None]  # the action that policy iteration changes to
    warnings: list[str]  # empty if no state has one
    formulas: list[str]
    where: str
    policy: str


class Frame(TypedDict):
    """One step of a track. The first case that holds is shown."""

    title: str
    note: str
    cases: list[Case]


class Backup(TypedDict):
    equation: str
    numbers: list[str | Slot]


class Track(TypedDict):
    """One thing that a reader can choose to see, such as the optimum or the sweeps of value iteration."""

    name: str
    quantity: str
    mark: str  # the word beside an action that stands out
    frames: list[Frame]
    backups: int | None  # which of the content's


class Mark(TypedDict):
    value: Ref
    formula: str
    changes: str  # of the policy, from left to right


class Border(TypedDict):
    """A polynomial whose sign the regions rest on, with its coefficients in one parameter, lowest power first."""

    polynomial: Ref
    coefficients: list[Ref]


class Slider(TypedDict):
    name: str
    text: str
    label: str
    low: str
    high: str
    step: str
    start: str
    marks: list[Mark]  # with one parameter
    borders: list[Border]  # with several


class State(TypedDict):
    name: str
    actions: list[str]
    arrows: list[str]


class Content(TypedDict):
    title: str
    summary: str
    drawing: str
    states: list[State]
    first: int  # the state that is chosen at the start
    sense: int  # -1 where less is better
    weight: str  # what the graph's arrows give
    sliders: list[Slider]
    domain: Ref
    domainFormula: str
    tracks: list[Track]
    backups: list[list[list[Backup]]]  # each by state and action; most tracks share one
    program: list[Node]

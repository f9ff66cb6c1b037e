import sympy

from exactmdp.errors import ExactMDPError


class Budget:
    def __init__(s, *a):
        pass


class Cell:
    def __init__(s, answer):
        s.answer = answer

    def condition(s):
        return sympy.true

    def inequalities(s):
        return []

    def sample(s):
        return {}

    def with_answer(s, a):
        return Cell(a)


def cell_at(*a):
    raise ExactMDPError("solve with free parameters is not built yet")


find_cells = cell_at

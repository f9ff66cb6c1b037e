"""Expected values, written as in a book and compared without the package's own algebra."""

from fractions import Fraction

import sympy

g, p, r = sympy.symbols("g p r")


def fractions(text):
    return [sympy.Rational(*Fraction(word).as_integer_ratio()) for word in text.split()]


def read(values, states):
    return [values[state] for state in states]


def same(left, right):
    return sympy.cancel(sympy.together(left - right)) == 0


def same_radical(left, right):
    return sympy.expand(sympy.radsimp(left - right)) == 0

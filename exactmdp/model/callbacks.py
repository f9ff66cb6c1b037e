"""Checking a function that the user gives, before it is called."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence

import sympy

from exactmdp.errors import error_at, quote


def check_function(function: object, name: str, arguments: Sequence[str], keywords: Sequence[str] = ()) -> None:
    """An error unless ``function`` can be called with these arguments by position and these keywords."""
    wanted = f"give a function that takes ({', '.join([*arguments, *(f'{k}=...' for k in keywords)])})"
    if not callable(function):
        raise error_at(name, f"{quote(function)} is not a function; {wanted}")
    try:
        # An annotation may name a type that only a type checker imports.
        signature = inspect.signature(function, follow_wrapped=False, annotation_format=Format.STRING)
    except TypeError, ValueError:  # some built-in functions do not tell
        return
    try:
        signature.bind(*arguments, **dict.fromkeys(keywords))
    except TypeError as error:
        raise error_at(name, f"cannot call the function ({error}); {wanted}") from None


def as_function(setting: object, name: str, arguments: Sequence[str]) -> Callable[..., object] | None:
    """A setting that may be a number or a function: the checked function, or None. A SymPy symbol is callable too."""
    if not callable(setting) or isinstance(setting, sympy.Basic):
        return None
    check_function(setting, name, arguments)
    return setting

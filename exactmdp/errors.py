"""The errors that input can cause, and helpers that word them."""

from __future__ import annotations

import difflib
import itertools
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any


class ExactMDPError(ValueError):
    """Base of every error that input can cause. The message names the place, the cause and the fix."""

    place: tuple[Any, ...] | None = None  # (state,), (state, action) or (state, action, next_state), if it has one


class Place(str):
    """Text that names a part of a model, with the names in it, so that a loader can find the line."""

    names: tuple[Any, ...]

    @staticmethod
    def of(*names: Any) -> Place:
        kinds = ("state", "action", "next state")
        place = Place(", ".join(f"{kind} {quote(name)}" for kind, name in zip(kinds, names, strict=False)))
        place.names = names
        return place

    def part(self, word: str) -> Place:
        place = Place(f"{self}, {word}")
        place.names = self.names
        return place


def error_at(place: str, message: str) -> ExactMDPError:
    error = ExactMDPError(f"{place}: {message}")
    error.place = getattr(place, "names", None)
    return error


class UnknownNameError(ExactMDPError, KeyError):
    """A state, action or parameter that the model does not have."""

    __str__ = Exception.__str__  # KeyError would quote the whole message


class NoValueError(ExactMDPError):
    """The criterion gives some state no value, not even an infinite one."""


class UndecidedError(ExactMDPError):
    """A sign, or an error bound, could not be proved."""


class BudgetError(ExactMDPError):
    """The search for regions stopped early. ``regions`` holds those proved so far."""

    def __init__(self, message: str, regions: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.regions = tuple(regions)


class _Brief(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        return super().repr_int(x, level) if x.bit_length() < 4000 else "<a huge integer>"


_brief = _Brief()
_brief.maxstring = _brief.maxother = 80
_brief.maxtuple = 12


def quote(thing: object) -> str:
    """``repr``, cut to a length that fits in a message."""
    return _brief.repr(thing)


def listing(things: Iterable[object], most: int = 8) -> str:
    """The first few things, quoted."""
    shown = [quote(thing) for thing in itertools.islice(things, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """``"did you mean 'home'? "`` if a known name is spelt nearly like this one, else nothing."""
    spellings = {quote(other).strip("'"): other for other in itertools.islice(known, 2000)}
    close = difflib.get_close_matches(quote(name).strip("'"), spellings, n=1, cutoff=0.7)
    return f"did you mean {quote(spellings[close[0]])}? " if close else ""


def unknown(kind: str, name: object, known: Iterable[object], place: str = "") -> UnknownNameError:
    """The error for a name that is not among the known ones."""
    known = list(itertools.islice(known, 2000))
    choices = f"choose from {listing(known)}" if known else "there are none"
    prefix = f"{place}: " if place else ""
    return UnknownNameError(f"{prefix}unknown {kind} {quote(name)}; {suggestion(name, known)}{choices}")


def one_of(kind: str, value: Any, allowed: Sequence[str]) -> str:
    """``value``, if it is among the allowed words."""
    if not isinstance(value, str) or value not in allowed:
        raise unknown(kind, value, allowed)
    return value

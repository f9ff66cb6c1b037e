"""The errors that input can cause, and helpers that word them."""

import contextlib
import difflib
import itertools
import reprlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Self


class ExactMDPError(ValueError):
    """Base of every error that input can cause. The message names the place, the cause and the fix.

    Attributes
    ----------
    place
        ``(state,)``, ``(state, action)`` or ``(state, action, next_state)``, if the fault is in the transitions.
    option
        The name of the option at fault, if one is.
    line
        The line at fault, if the model came from a file.
    """

    place: tuple[Hashable, ...] | None = None
    option: str | None = None
    line: int | None = None
    path: tuple[Hashable, ...] = ()  # the keys and positions that lead to it in a file
    given: object = None  # the number that could not be read
    context: tuple[str, ...] = ()  # what the message is prefixed with, outermost first

    def __str__(self) -> str:
        return ": ".join([*self.context, Exception.__str__(self)])

    def within(self, place: str) -> Self:
        """This error, with one more place before its message. A ``Place`` fills in the fields too."""
        self.context = (str(place), *self.context)
        if isinstance(place, Place):
            self.place, self.option = self.place or place.names or None, self.option or place.option
        return self


class Place(str):
    """Text that names a part of a model, with the names or the option in it."""

    names: tuple[Hashable, ...] = ()
    option: str | None = None

    @staticmethod
    def of(*names: Hashable) -> Place:
        kinds = ("state", "action", "next state")
        named = [pair for pair in zip(kinds, names, strict=False) if pair[0] != "action" or pair[1] is not None]
        place = Place(", ".join(f"{kind} {quote(name)}" for kind, name in named))
        place.names = names
        return place

    @staticmethod
    def of_option(name: str) -> Place:
        place = Place(name)
        place.option = name
        return place

    def part(self, word: str) -> Place:
        place = Place(f"{self}, {word}")
        place.names, place.option = self.names, self.option
        return place


def error_at(place: str, message: str) -> ExactMDPError:
    return ExactMDPError(message).within(place)


@contextlib.contextmanager
def about(name: str) -> Iterator[None]:
    """Errors raised within, unless they are in the transitions, are about this option."""
    try:
        yield
    except ExactMDPError as error:
        error.option = error.option or (None if error.place else name)
        raise


# Advice is worded for whoever will read it: a Python caller, or the command's user.
IN_COMMAND = ContextVar("in_command", default=False)


def advice(in_python: str, in_command: str) -> str:
    return in_command if IN_COMMAND.get() else in_python


def option(name: str, number: str = "", *, word: str = "") -> str:
    """Such as ``discount=1`` or ``--discount 1``, and ``method="exact"`` or ``--method exact``."""
    in_python = f'{name}="{word}"' if word else f"{name}={number}"
    return advice(in_python, f"--{name.replace('_', '-')} {number}{word}".rstrip())


def fixing() -> str:
    """How to give parameters values."""
    return advice("subs(...)", "--set")


def change(name: str, word: str = "") -> str:
    """How to give a model another option."""
    return advice(f"replace({option(name, '...', word=word)})", option(name, word=word))


class UnknownNameError(ExactMDPError, KeyError):
    """A state, action or parameter that the model does not have."""

    __str__ = ExactMDPError.__str__  # KeyError would quote the whole message


class NoValueError(ExactMDPError):
    """The criterion gives some state no value, not even an infinite one."""


class UndecidedError(ExactMDPError):
    """A sign, or an error bound, could not be proved."""


class BudgetError(ExactMDPError):
    """A call ran past its budget. If it was a search for regions, ``regions`` holds those proved so far."""

    def __init__(self, cause: str, regions: Sequence[Any] = (), advice: str = "") -> None:
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause, self.regions = cause, tuple(regions)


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
    error = UnknownNameError(f"unknown {kind} {quote(name)}; {suggestion(name, known)}{choices}")
    return error.within(place) if place else error


def one_of(kind: str, value: object, allowed: Sequence[str]) -> str:
    """``value``, if it is among the allowed words."""
    if not isinstance(value, str) or value not in allowed:
        raise unknown(kind, value, allowed)
    return value

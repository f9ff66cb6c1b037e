"""Actions whose names are directions, and their arrows."""

from collections.abc import Collection, Hashable

NAMES_BY_ARROW = {
    "↑": ("n", "u", "up", "north"),
    "↓": ("s", "d", "down", "south"),
    "→": ("e", "r", "right", "east"),
    "←": ("w", "l", "left", "west"),
    "↗": ("ne", "northeast"),
    "↖": ("nw", "northwest"),
    "↘": ("se", "southeast"),
    "↙": ("sw", "southwest"),
}
_ARROW_BY_NAME = {name: arrow for arrow, names in NAMES_BY_ARROW.items() for name in (arrow, *names)}


def arrows_for(actions: Collection[Hashable]) -> dict[Hashable, str]:
    """An arrow for each action that names a direction. There are none unless that is plainly what the names mean."""
    found = {action: _ARROW_BY_NAME[name] for action in actions if (name := str(action).lower()) in _ARROW_BY_NAME}
    has_other_letters = any(len(str(action)) == 1 for action in actions if action not in found)
    return {} if has_other_letters or len(set(found.values())) < len(found) else found

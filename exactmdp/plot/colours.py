"""Colours for values and for actions, all pale enough to write on."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.extras import require
from exactmdp.plot.subjects import coordinate

type Colour = tuple[float, float, float]

_BAD, _NEUTRAL, _GOOD = "#ee9c86", "#fbf9f3", "#74b3d8"


class Scale:
    """Blue for gains and red for losses, deeper with their size. Where all have one sign, the smallest is palest."""

    def __init__(self, numbers: Array, objective: str) -> None:
        colors = require("matplotlib.colors", "plot")
        self.negative, self.positive = (_BAD, _GOOD) if objective == "max" else (_GOOD, _BAD)
        low, high = (float(numbers.min()), float(numbers.max())) if len(numbers) else (0.0, 0.0)
        if low == high:
            low, high = (low - 1 - abs(low), low) if low < 0 else (low, 2 * low + 1)
        stops: list[tuple[float, object]] = [(min(max(-low / (high - low), 0), 1), _NEUTRAL)]
        for end, extreme, colour in ((0, -low, self.negative), (1, high, self.positive)):
            if extreme > 0:
                depth = extreme / max(-low, high)
                stops.append(
                    (end, depth * np.array(colors.to_rgb(colour)) + (1 - depth) * np.array(colors.to_rgb(_NEUTRAL)))
                )
        stops.sort(key=lambda stop: stop[0])
        self.colours = colors.LinearSegmentedColormap.from_list("values", stops)
        self.norm = colors.Normalize(low, high)

    def clip(self, heights: Array) -> Array:
        """An infinite value takes the colour of the end of the scale."""
        return heights.clip(self.norm.vmin, self.norm.vmax)

    def of_sign(self, reward: float) -> str:
        return self.positive if reward > 0 else self.negative if reward < 0 else "#e4e4e4"


def distinct(count: int) -> list[Colour]:
    palette = require("matplotlib", "plot").colormaps["Set3"].colors
    return [palette[i % len(palette)] for i in range(count)]


def of_actions(choices: Sequence[Collection[Hashable]]) -> list[Colour]:
    """A colour for each set of tied actions: in order along a scale if they are numbers."""
    numbers = [[x for action in tied if (x := coordinate(action)) is not None] for tied in choices]
    if any(len(found) < len(tied) for found, tied in zip(numbers, choices, strict=True)):
        return distinct(len(choices))
    means = np.array([np.mean(found) for found in numbers])
    scale = Scale(means, "max")
    return [scale.colours(scale.norm(mean))[:3] for mean in means]

"""NumPy's masked arrays, whose mask ``numpy.asarray`` would drop."""

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.errors import ExactMDPError

type Masks = dict[tuple[int, ...], Array]  # each masked part's mask, by its position in the nested lists

_CONTAINERS = (list, tuple, np.ndarray)
_MOST_AXES = 32


def unmask(given: object, at: tuple[int, ...] = ()) -> tuple[object, Masks]:
    """An array or nested lists with 0 for each masked entry, and the masks."""
    if isinstance(given, np.ma.MaskedArray):
        data = 0 if given is np.ma.masked else given.filled(0)[()]
        return data, {at: np.ma.getmaskarray(given)} if np.ma.is_masked(given) else {}
    if not isinstance(given, _CONTAINERS) or len(at) > _MOST_AXES:
        return given, {}
    if isinstance(given, np.ndarray) and (given.dtype != object or not given.ndim):
        return given, {}
    items = given.flat if isinstance(given, np.ndarray) else given
    if not any(issubclass(kind, _CONTAINERS) for kind in set(map(type, items))):
        return given, {}
    parts = [unmask(part, (*at, i)) for i, part in enumerate(given)]
    masks = {place: mask for _, found in parts for place, mask in found.items()}
    return [data for data, _ in parts] if masks else given, masks


def masked_error(name: str, index: tuple[int, ...], fix: str) -> ExactMDPError:
    place = f"{name}[{', '.join(map(str, index))}]" if index else name
    return ExactMDPError(f"{place} is masked; {fix}")


def refuse_masks(given: object, name: str) -> None:
    for at, mask in unmask(given)[1].items():
        raise masked_error(name, (*at, *np.argwhere(mask)[0]), "give it a value with .filled(...), or leave it out")

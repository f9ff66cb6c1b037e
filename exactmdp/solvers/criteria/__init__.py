"""The criteria, one module each. ``exactmdp/criteria.py`` lists their names."""

import importlib

from exactmdp.model.definition import Definition
from exactmdp.solvers.criteria.base import Criterion


def criterion_of(definition: Definition) -> Criterion:
    """A total reward with a horizon, or with a discount below 1, is a simpler problem than one with neither.

    Intervals and constraints each have a module that extends the criteria that they serve.
    """
    name = "horizon" if definition.horizon is not None else "discounted" if definition.discount != 1 else None
    name = "any_horizon" if definition.has_any_horizon else name or definition.criterion
    kind = "robust" if definition.has_intervals else "constrained" if definition.bounds else ""
    module = importlib.import_module(f"{__name__}.{kind or name}")
    return getattr(module, kind.title() + name.title().replace("_", ""))(definition)

"""Pictures of models and results. They need the ``plot`` extra, which is imported when one is drawn.

Each function but :func:`graph` returns Matplotlib's ``Axes``, and draws on ``ax`` if it is given one. The grids of a
trace are a ``Figure``. For either, ``.figure.savefig(path)`` writes a file.
"""

from exactmdp.plot.backups import backup
from exactmdp.plot.curves import values_against
from exactmdp.plot.experiments import bandit_runs, learning_curves, parameter_study
from exactmdp.plot.frontiers import frontier
from exactmdp.plot.graphs import Graph, graph
from exactmdp.plot.grids import grid
from exactmdp.plot.maps import regions

__all__ = [
    "Graph",
    "backup",
    "bandit_runs",
    "frontier",
    "graph",
    "grid",
    "learning_curves",
    "parameter_study",
    "regions",
    "values_against",
]

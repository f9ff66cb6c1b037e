"""Pictures of models and results. They need the ``plot`` extra, which is imported when one is drawn.

Each function but :func:`graph` returns Matplotlib's ``Axes``, and draws on ``ax`` if it is given one.
"""

from exactmdp.plot.backups import backup
from exactmdp.plot.curves import values_against
from exactmdp.plot.graphs import Graph, graph
from exactmdp.plot.grids import grid
from exactmdp.plot.maps import regions

__all__ = ["Graph", "backup", "graph", "grid", "regions", "values_against"]

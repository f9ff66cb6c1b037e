"""The names that ``criterion=`` takes. Each is a module of ``exactmdp.solvers.criteria``."""

# By name, the discount that a model has if it gives none. Only "total" takes another than 1, or a horizon.
CRITERIA = {
    "total": None,
    "shortest_path": None,
    "longest_path": None,
    "average": 1,
    "blackwell": 1,
}

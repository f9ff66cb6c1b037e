"""Pictures of simulations: learning curves, bandit runs and parameter studies."""

from collections.abc import Mapping, Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from exactmdp.bandits.simulation import Runs, Study
from exactmdp.errors import ExactMDPError, one_of, quote
from exactmdp.learning.active import QLearning
from exactmdp.learning.curves import LearningCurves
from exactmdp.plot import canvas, typeset


def learning_curves(curves: LearningCurves | QLearning, *, ax: Axes | None = None) -> Axes:
    """Error against the number of trials, from ``learning.learning_curves`` or ``learning.q_learning``.

    A triangle at the top edge marks an infinite error.
    """
    curves = curves.curve if isinstance(curves, QLearning) else curves
    if not isinstance(curves, LearningCurves):
        raise ExactMDPError(f"cannot draw {quote(curves)}; give the result of learning_curves or q_learning")
    ax, lines = canvas.axes(ax), []
    for k, errors in enumerate(curves.errors.values()):
        lines += ax.plot(curves.trials, errors, marker="o", markersize=3.5, linestyle=canvas.dashes(k))
        endless = np.array(curves.trials)[np.isinf(errors)]
        if len(endless):
            colour, top = lines[-1].get_color(), ax.get_xaxis_transform()
            ax.plot(endless, np.ones(len(endless)), "^", color=colour, transform=top, clip_on=False)
    positive = all((errors > 0).all() and np.isfinite(errors).any() for errors in curves.errors.values())
    ax.set(xscale="log", yscale="log" if positive else "linear", xlabel="trials", ylabel=curves.measure)
    canvas.legend(ax, lines, list(map(typeset.plain, curves.errors)))
    return ax


def bandit_runs(
    runs: Runs | Sequence[Runs] | Mapping[str, Runs], *, show: str = "reward", ax: Axes | None = None
) -> Axes:
    """The mean ``"reward"``, or the share of runs on the ``"best_arm"``, at each step.

    ``runs`` is a result of ``bandits.simulate``, a list of them, or ``{label: result}``.
    """
    one_of("show", show, ("reward", "best_arm"))
    results = list(runs.values()) if isinstance(runs, Mapping) else list(runs) if isinstance(runs, Sequence) else [runs]
    if not results or not all(isinstance(result, Runs) for result in results):
        raise ExactMDPError(f"cannot draw {quote(runs)}; give one or more results of bandits.simulate")
    ax, lines = canvas.axes(ax), []
    for result in results:
        heights = result.rewards if show == "reward" else 100 * result.best_arm_share
        lines += ax.plot(np.arange(1, len(heights) + 1), heights, linewidth=0.9)
    ax.set(xlabel="step", ylabel="mean reward" if show == "reward" else "runs on the best arm (%)")
    if show == "best_arm":
        ax.set_ylim(0, 100)
    labels = runs if isinstance(runs, Mapping) else [result.agent for result in results]
    canvas.legend(ax, lines, [typeset.plain(label, 60) for label in labels], loc="lower right")
    return ax


def parameter_study(study: Study, *, ax: Axes | None = None) -> Axes:
    """Each method's mean reward against its setting, from ``bandits.parameter_study``, with one standard error."""
    if not isinstance(study, Study):
        raise ExactMDPError(f"cannot draw {quote(study)}; give the result of bandits.parameter_study")
    ax, lines = canvas.axes(ax), []
    for k, (method, rewards) in enumerate(study.rewards.items()):
        settings = sorted(rewards)
        heights, errors = (np.array([t[s] for s in settings]) for t in (rewards, study.standard_errors[method]))
        lines += ax.plot(settings, heights, marker="o", markersize=3.5, linestyle=canvas.dashes(k))
        ax.fill_between(settings, heights - errors, heights + errors, color=lines[-1].get_color(), alpha=0.15, lw=0)
    if all(setting > 0 for rewards in study.rewards.values() for setting in rewards):
        ax.set_xscale("log", base=2)
    ax.set(xlabel="setting", ylabel=f"mean reward over {study.steps:,} steps")
    canvas.legend(ax, lines, list(map(typeset.plain, study.rewards)), loc="upper left", bbox_to_anchor=(1, 1))
    return ax

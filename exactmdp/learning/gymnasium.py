"""A model as a Gymnasium environment, for training an agent on a problem whose answer is known."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from exactmdp.errors import ExactMDPError, fixing, listing, quote
from exactmdp.extras import require
from exactmdp.learning.environment import Sampler, StepRewards, starts_of
from exactmdp.model.mdp import MDP

type Info = dict[str, object]


def to_gymnasium(mdp: MDP) -> Any:
    """An environment that samples the model, from its ``initial``. It needs the ``gym`` extra.

    An observation is a position in ``env.states``, and an action one in ``env.actions``. ``info["action_mask"]`` flags
    the state's own actions, and any other acts as the first of those, so the optimum is the model's. Rewards are
    negated if the model minimises. A discounted return is a sample of the value. The horizon truncates an episode.

    >>> import exactmdp as em
    >>> env = em.to_gymnasium(em.examples.cliff_walking())
    >>> env.states[env.reset(seed=0)[0]]
    (3, 0)
    """
    return _environment_class()(mdp)


@functools.cache
def _environment_class() -> type:
    return type("ModelEnv", (_Dynamics, require("gymnasium", "gym").Env), {})


class _Dynamics:
    np_random: np.random.Generator

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self._rewards = mdp, StepRewards(mdp)
        if mdp.parameters:
            raise ExactMDPError(f"the parameters {listing(mdp.parameters)} are free; fix them with {fixing()}")
        self.states = tuple(mdp.states)
        self.actions = tuple(dict.fromkeys(action for state in self.states for action in mdp.actions(state)))
        spaces, start = require("gymnasium", "gym").spaces, starts_of(mdp)
        self.observation_space, self.action_space = (spaces.Discrete(len(x)) for x in (self.states, self.actions))
        self._start = Sampler(list(start.values()), list(start), "initial")
        self._samplers: dict[tuple[Hashable, Hashable, bool], Sampler[tuple[float, Hashable]]] = {}
        self._state: Hashable = None
        self._steps: int | None = None  # None between episodes

    def __reduce__(self) -> tuple[object, ...]:
        return to_gymnasium, (self.mdp,)

    def _observed(self) -> tuple[int, Info]:
        own = self.mdp.actions(self._state)
        mask = np.array([action in own for action in self.actions], dtype=np.int8)
        return self.mdp.definition.store.position(self._state), {"action_mask": mask}

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[int, Info]:
        super().reset(seed=seed)  # type: ignore[misc]
        self._state, self._steps = self._start.draw(self.np_random.random()), 0
        return self._observed()

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        if self._steps is None:
            raise ExactMDPError("no episode is under way; call reset()")
        if not self.action_space.contains(action):
            raise ExactMDPError(f"{quote(action)} is not an action; give a number below {len(self.actions)}")
        reward, own = 0.0, self.mdp.actions(self._state)
        if own:
            taken = self.actions[action] if self.actions[action] in own else own[0]
            if (key := (self._state, taken, self._rewards.last(self._steps))) not in self._samplers:
                outcomes, sign = self._rewards.outcomes(*key[:2], self._steps), 1 if self.mdp.objective == "max" else -1
                items = [(sign * float(paid), target) for _, target, paid in outcomes]
                self._samplers[key] = Sampler([chance for chance, _, _ in outcomes], items, "step")
            reward, self._state = self._samplers[key].draw(self.np_random.random())
        is_ended, is_last = self._state in self._rewards.terminal, self._rewards.last(self._steps)
        self._steps = None if is_last else self._steps + 1
        observation, info = self._observed()
        return observation, reward, is_ended, is_last and not is_ended, info

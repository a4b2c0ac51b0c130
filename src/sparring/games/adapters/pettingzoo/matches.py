"""PettingZoo's two kinds of environment, each as a plain game."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.scene import Sketch
from sparring.games.adapters.pettingzoo.filming import Studio, observed
from sparring.games.adapters.pettingzoo.seating import Seating
from sparring.games.adapters.slots import rank_teams
from sparring.games.adapters.spaces import MASK_KEY
from sparring.games.plain import Turn


class _Match(ABC):
    def __init__(self, env: Any, seating: Seating, studio: Studio) -> None:
        self.spec = seating.spec
        self._env = self._plain_env = env  # while a match is filmed, `_env` is one that renders
        self._seating, self._studio = seating, studio
        self._is_filmed = False
        self._begin()

    def film(self, wanted: bool) -> None:
        self._is_filmed = wanted

    def scene(self) -> Sketch:
        rendered = self._studio.sketch(self._env, self._rounds()) if self._env is not self._plain_env else None
        return rendered or observed(self._observations())

    def scene_for(self, seat: int) -> Sketch:
        if not self.spec.hidden_information:
            return self.scene()
        agent = self._seating.agents[seat]
        return observed({agent: self._observations().get(agent)})

    def close(self) -> None:
        self._give_back()
        self._studio.close()
        self._env.close()

    @abstractmethod
    def _observations(self) -> Mapping[Any, Any]:
        """By agent, as the environment gives them."""

    def _rounds(self) -> int:
        return self._steps

    def _give_back(self) -> None:
        if self._env is not self._plain_env:
            self._studio.take_back(self._env)
        self._env = self._plain_env

    def _begin(self) -> None:
        self._give_back()
        if self._is_filmed and (rendering := self._studio.lend()) is not None:
            self._env = rendering
        self._steps = 0
        self._out: set[int] = set()  # seats that the rules have ended; some environments bring them back
        self._scores: dict[int, float] = {}  # of the seats that are done, if total reward does not rank them
        self._last_observations: dict[int, Any] = {}  # of the seats that a limit stopped

    def _seat(self, agent: Any) -> int:
        try:
            return self._seating.seat_of[agent]
        except KeyError:
            raise GameError(f"agent {agent!r} joined the match; list it in the environment's possible_agents") from None

    def _rewards(self, rewards: Mapping[Any, float]) -> dict[int, float]:
        return {self._seat(agent): reward for agent, reward in rewards.items() if reward}

    def _read(self, seat: int, observation: Any, info: Any) -> tuple[Any, Any]:
        """The seat's observation and mask, as a `Turn` holds them."""
        self._out.discard(seat)
        mask = observation.get(MASK_KEY) if isinstance(observation, dict) else None
        if mask is None and info:
            mask = info.get(MASK_KEY)
        encoded = self._seating.observers[seat].encode(observation)
        return encoded, None if mask is None else self._seating.actors[seat].masks(mask)

    def _retire(self, agent: Any, reward: float, info: Any, last_observation: Any) -> None:
        """Note an agent's end. `last_observation` is None if the rules ended it."""
        seat, rank_by = self._seat(agent), self._seating.settings.rank_by
        if last_observation is None:
            self._out.add(seat)
        else:
            self._last_observations[seat] = self._seating.observers[seat].encode(last_observation)
        if rank_by == "last_reward":
            self._scores[seat] = reward
        elif rank_by != "total_reward":
            try:
                self._scores[seat] = float(info[rank_by])
            except (KeyError, TypeError, ValueError):
                raise GameError(
                    f"game.rank_by is {rank_by!r}, but the final info of {agent} holds no such number; choose "
                    f"total_reward, last_reward or one of its keys {list(info or ())}"
                ) from None

    def _finish(self, rewards: dict[int, float], truncated: bool) -> Turn:
        seats, ranks = range(len(self._seating.agents)), None
        if self._scores:
            lowest = min(self._scores.values())  # for an agent that never joined
            ranks = rank_teams(np.array([self._scores.get(seat, lowest) for seat in seats]), self._seating.teams)
        if not truncated:
            return Turn(rewards=rewards, terminated=True, ranks=ranks)
        left = [seat for seat in seats if seat not in self._last_observations]
        return Turn(self._last_observations, rewards=rewards, truncated=True, ranks=ranks, left=left)


class TurnBasedMatch(_Match):
    def reset(self, seed: int) -> Turn:
        self._begin()
        self._retired: set[Any] = set()
        self._env.reset(seed=seed)
        return self._next_turn({})

    def step(self, actions: dict[int, Any]) -> Turn:
        ((seat, action),) = actions.items()
        self._env.step(self._seating.actors[seat].decode(action))
        self._steps += 1
        return self._next_turn(self._rewards(self._env.rewards))

    def _observations(self) -> Mapping[Any, Any]:
        return {agent: self._env.observe(agent) for agent in self._env.agents}

    def _rounds(self) -> int:
        return self._steps // len(self._seating.agents)

    def _next_turn(self, rewards: dict[int, float]) -> Turn:
        env, seating = self._env, self._seating
        out_of_time = self._steps >= seating.settings.max_steps * len(seating.agents)
        if out_of_time or any(env.terminations.values()) or any(env.truncations.values()) or not env.agents:
            playing, truncated = self._retire_the_done(out_of_time)
            if not playing:
                return self._finish(rewards, truncated)
        agent = env.agent_selection
        seat = self._seat(agent)
        observation, mask = self._read(seat, env.observe(agent), env.infos.get(agent))
        return Turn({seat: observation}, masks={seat: mask}, rewards=rewards or None, left=self._out)

    def _retire_the_done(self, out_of_time: bool) -> tuple[bool, bool]:
        """Whether anyone plays on, and whether a limit stopped anyone just now."""
        env, playing, truncated = self._env, False, False
        for agent in env.agents:
            terminated = env.terminations[agent]
            if not (terminated or out_of_time or env.truncations[agent]):
                playing = True
                self._retired.discard(agent)
            elif agent not in self._retired:
                self._retired.add(agent)
                truncated |= not terminated
                last_observation = None if terminated else env.observe(agent)
                self._retire(agent, env.rewards.get(agent, 0), env.infos.get(agent), last_observation)
        if playing:
            for _ in range(len(env.agents) + 1):  # an agent that is done takes one last, empty turn
                if not (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
                    break
                env.step(None)
            else:
                raise GameError(f"{env.agent_selection} is done but keeps the turn; call _was_dead_step in step")
        return playing, truncated


class ParallelMatch(_Match):
    def reset(self, seed: int) -> Turn:
        self._begin()
        result = self._env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise GameError("a parallel environment's reset must return (observations, infos)")
        self._observed = result[0]
        return self._next_turn(list(self._env.agents), *result, rewards={})

    def step(self, actions: dict[int, Any]) -> Turn:
        seating = self._seating
        moves = {}
        for agent in self._playing:
            seat = seating.seat_of[agent]
            actor = seating.actors[seat]
            moves[agent] = actor.decode(actions[seat]) if seat in actions else actor.idle()
        observations, rewards, terminations, truncations, infos = self._env.step(moves)
        self._steps, self._observed = self._steps + 1, observations
        out_of_time = self._steps >= seating.settings.max_steps
        present, playing, truncated = set(self._env.agents), [], False
        for agent in dict.fromkeys([*moves, *self._env.agents]):
            limited = truncations.get(agent, False)
            terminated = terminations.get(agent, False) or (agent not in present and not limited)
            if terminated or limited or out_of_time:
                truncated |= not terminated
                last_observation = None if terminated else observations.get(agent)
                self._retire(agent, rewards.get(agent, 0), infos.get(agent), last_observation)
            else:
                playing.append(agent)
        if not playing:
            return self._finish(self._rewards(rewards), truncated)
        return self._next_turn(playing, observations, infos, self._rewards(rewards))

    def _observations(self) -> Mapping[Any, Any]:
        return self._observed

    def _next_turn(
        self, playing: list[Any], observations: Mapping[Any, Any], infos: Mapping[Any, Any], rewards: dict[int, float]
    ) -> Turn:
        self._playing = playing
        seen, masks = {}, {}
        for agent in playing:
            seat = self._seat(agent)
            if agent not in observations:
                raise GameError(f"agent {agent!r} is in play, but the environment gave it no observation")
            seen[seat], masks[seat] = self._read(seat, observations[agent], infos.get(agent))
        # A turn-based game in parallel form gives an empty mask to those who wait. All empty is a fault, so it shows.
        movers = {seat: seen[seat] for seat, mask in masks.items() if _allows_a_move(mask)}
        return Turn(movers or seen, masks=masks, rewards=rewards or None, left=self._out)


def _allows_a_move(mask: Any) -> bool:
    return mask is None or isinstance(mask, dict) or np.count_nonzero(mask) > 0

"""PettingZoo's two kinds of environment, each as a plain game."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.scene import Sketch
from sparring.games.adapters.pettingzoo.filming import Studio, observed
from sparring.games.adapters.pettingzoo.rewards import TurnRewards, accumulated
from sparring.games.adapters.pettingzoo.seating import Seating
from sparring.games.adapters.plain import Turn
from sparring.games.adapters.spaces import MASK_KEY
from sparring.games.common.slots import rank_teams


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
        self._fixed_bits: dict[int, dict[str, int]] = {}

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
        self._last_observations.pop(seat, None)
        observer, actor = self._seating.observers[seat], self._seating.actors[seat]
        encoded, mask = observer.encode(observation), observer.mask_in(observation)
        if mask is None and info:
            mask = info.get(MASK_KEY)
        self._fixed_bits[seat] = actor.fixed_bits(mask)
        return encoded, None if mask is None else actor.masks(mask)

    def _decode(self, seat: int, action: Any) -> Any:
        return self._seating.actors[seat].decode(action, self._fixed_bits[seat])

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

    def _finish(self, rewards: dict[int, float]) -> Turn:
        """Truncated if a limit stopped any seat, however long ago. The seats that the rules ended have left."""
        seats, ranks = range(len(self._seating.agents)), None
        if self._scores:
            lowest = min(self._scores.values())  # for an agent that never joined
            ranks = rank_teams(np.array([self._scores.get(seat, lowest) for seat in seats]), self._seating.teams)
        if not self._last_observations:
            return Turn(rewards=rewards, terminated=True, ranks=ranks)
        left = [seat for seat in seats if seat not in self._last_observations]
        return Turn(self._last_observations, rewards=rewards, truncated=True, ranks=ranks, left=left)


class TurnBasedMatch(_Match):
    def __init__(self, env: Any, seating: Seating, studio: Studio) -> None:
        super().__init__(env, seating, studio)
        self._pay = TurnRewards()
        self._final: tuple[Sketch, Mapping[Any, Any]] | None = None  # what showed before the last agents were removed

    def reset(self, seed: int) -> Turn:
        self._begin()
        self._retired: set[Any] = set()
        self._final = None
        self._pay.reset()
        self._env.reset(seed=seed)
        return self._next_turn()

    def step(self, actions: dict[int, Any]) -> Turn:
        ((seat, action),) = actions.items()
        self._env.step(self._decode(seat, action))
        self._steps += 1
        self._pay.after_move(self._env)
        return self._next_turn()

    def scene(self) -> Sketch:
        return self._final[0] if self._final else super().scene()

    def _observations(self) -> Mapping[Any, Any]:
        if self._final:
            return self._final[1]
        return {agent: copy.deepcopy(self._env.observe(agent)) for agent in self._env.agents}

    def _rounds(self) -> int:
        return self._steps // len(self._seating.agents)

    def _next_turn(self) -> Turn:
        env, seating = self._env, self._seating
        out_of_time = self._steps >= seating.settings.max_steps * len(seating.agents)
        if out_of_time or any(env.terminations.values()) or any(env.truncations.values()) or not env.agents:
            for _ in range(len(seating.agents) + 1):
                if not self._retire_the_done(out_of_time):
                    self._pay_the_last()
                    return self._finish(self._rewards(self._pay.take()))
                if not self._is_done(env.agent_selection):
                    break
                self._last()
                env.step(None)  # an agent that is done takes one last, empty turn
            else:
                raise GameError(f"{env.agent_selection} is done but keeps the turn; call _was_dead_step in step")
        seat = self._seat(env.agent_selection)
        self._retired.discard(env.agent_selection)
        observation, mask = self._read(seat, *self._last())
        rewards = self._rewards(self._pay.take())
        return Turn({seat: observation}, masks={seat: mask}, rewards=rewards or None, left=self._out)

    def _last(self) -> tuple[Any, Any]:
        """The observation and info of the agent whose turn it is. Call it once a turn, since it pays the agent."""
        env, agent = self._env, self._env.agent_selection
        try:
            observation, reward, _, _, info = env.last()
        except (AttributeError, KeyError):  # it keeps no `_cumulative_rewards`, or no info for this agent
            return env.observe(agent), env.infos.get(agent)
        self._pay.at_turn(agent, reward)
        return observation, info

    def _is_done(self, agent: Any) -> bool:
        return bool(self._env.terminations[agent] or self._env.truncations[agent])

    def _retire_the_done(self, out_of_time: bool) -> bool:
        """Whether anyone plays on."""
        env, playing = self._env, False
        for agent in env.agents:
            if not (out_of_time or self._is_done(agent)):
                playing = True
                self._retired.discard(agent)
            elif agent not in self._retired:
                self._retired.add(agent)
                reward = (env.rewards if self._pay.lists_rewards else accumulated(env)).get(agent, 0)
                self._retire(
                    agent, reward, env.infos.get(agent), None if env.terminations[agent] else env.observe(agent)
                )
        return playing

    def _pay_the_last(self) -> None:
        """Give each agent its last, empty turn, since that is when `last()` reports its last reward."""
        env = self._env
        if self._is_filmed:
            self._final = self.scene(), self._observations()
        agents, present = env.agents, list(env.agents)
        gone = self._retired.difference(env.agents)
        waiting = {agent: owed for agent, owed in accumulated(env).items() if agent not in gone}
        with suppress(Exception):  # many an environment was never stepped past its end, and the match is whole
            while (agent := env.agent_selection) in waiting and self._is_done(agent):
                self._last()
                del waiting[agent]
                env.step(None)
                if agent in env.agents:
                    break
                waiting = {other: accumulated(env).get(other, owed) for other, owed in waiting.items()}
        if len(agents) < len(present):  # its `reset` may take this same list again, as `possible_agents`
            agents[:] = present
        self._pay.at_cut(waiting)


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
            moves[agent] = self._decode(seat, actions[seat]) if seat in actions else seating.actors[seat].idle()
        observations, rewards, terminations, truncations, infos = self._env.step(moves)
        self._steps, self._observed = self._steps + 1, observations
        out_of_time = self._steps >= seating.settings.max_steps
        present, playing = set(self._env.agents), []
        for agent in dict.fromkeys([*moves, *self._env.agents]):
            limited = truncations.get(agent, False)
            terminated = terminations.get(agent, False) or (agent not in present and not limited)
            if terminated or limited or out_of_time:
                last_observation = None if terminated else observations.get(agent)
                self._retire(agent, rewards.get(agent, 0), infos.get(agent), last_observation)
            else:
                playing.append(agent)
        if not playing:
            return self._finish(self._rewards(rewards))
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
    if isinstance(mask, dict):
        return not mask or any(map(_allows_a_move, mask.values()))
    return mask is None or bool(np.count_nonzero(mask))

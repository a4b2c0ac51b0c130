"""PettingZoo's two kinds of environment, each as a plain game."""

import copy
import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from sparring.core.errors import GameError
from sparring.core.scene import TEAM_COLOURS, Sketch, Stage
from sparring.games.adapters.pettingzoo.grids import PlaneGrid
from sparring.games.adapters.pettingzoo.layout import AgentLayout
from sparring.games.adapters.pettingzoo.poker import PokerTable
from sparring.games.adapters.pettingzoo.rewards import TurnRewards, accumulated
from sparring.games.adapters.plain import Turn
from sparring.games.adapters.rendering import RenderPool, sketch_observations
from sparring.games.adapters.spaces import MASK_KEY, SpaceCoder
from sparring.games.common.slots import rank_teams


class _Match(ABC):
    def __init__(self, env: Any, layout: AgentLayout, renderers: RenderPool) -> None:
        self.spec = layout.spec
        self._env = self._plain_env = env  # while a match is captured, `_env` is one that renders
        self._layout, self._renderers = layout, renderers
        self._is_captured = False
        self._begin()

    def coders(self, mode: str) -> list[SpaceCoder]:
        layout = self._layout
        return list(map(SpaceCoder, layout.observation_coders, layout.action_coders, map(str, layout.agents)))

    def film(self, wanted: bool) -> None:
        self._is_captured = wanted

    def stage(self) -> Stage:
        """Teams go by their first agent's name, which is what the environment's own pictures and text use."""
        teams, agents = list(self._layout.teams), self._layout.agents
        names = [f"{agents[teams.index(team)]}" + "'s team" * (teams.count(team) > 1) for team in sorted({*teams})]
        return Stage(teams=dict(zip(names, itertools.cycle(TEAM_COLOURS), strict=False)))

    def scene(self) -> Sketch:
        rendered = self._renderers.sketch(self._env, self._rounds()) if self._env is not self._plain_env else None
        return rendered or sketch_observations(self._observations())

    def scene_for(self, seat: int) -> Sketch:
        if not self.spec.hidden_information:
            return self.scene()
        agent = self._layout.agents[seat]
        return sketch_observations({agent: self._observations().get(agent)})

    def close(self) -> None:
        self._release_renderer()
        self._renderers.close()
        self._env.close()

    @abstractmethod
    def _observations(self) -> Mapping[Any, Any]:
        """Each agent's observation, as the environment gives it."""

    def _rounds(self) -> int:
        return self._steps

    def _release_renderer(self) -> None:
        if self._env is not self._plain_env:
            self._renderers.release(self._env)
        self._env = self._plain_env

    def _begin(self) -> None:
        self._release_renderer()
        if self._is_captured and (rendering := self._renderers.acquire()) is not None:
            self._env = rendering
        self._steps = 0
        self._terminated: set[int] = set()  # seats; some environments bring them back later
        self._scores: dict[int, float] = {}  # of the seats that are done, if total reward does not rank them
        self._last_observations: dict[int, Any] = {}  # of the truncated seats
        self._fixed_bits: dict[int, dict[str, int]] = {}

    def _seat(self, agent: Any) -> int:
        try:
            return self._layout.seat_of[agent]
        except KeyError:
            raise GameError(f"agent {agent!r} joined the match; list it in the environment's possible_agents") from None

    def _rewards(self, rewards: Mapping[Any, float]) -> dict[int, float]:
        return {self._seat(agent): reward for agent, reward in rewards.items() if reward}

    def _read(self, seat: int, observation: Any, info: Any) -> tuple[Any, Any]:
        """The seat's observation and mask, as a `Turn` holds them."""
        self._terminated.discard(seat)
        self._last_observations.pop(seat, None)
        observation_coder, action_coder = self._layout.observation_coders[seat], self._layout.action_coders[seat]
        encoded, mask = observation_coder.encode(observation), observation_coder.mask_in(observation)
        if mask is None and info:
            mask = info.get(MASK_KEY)
        self._fixed_bits[seat] = action_coder.fixed_bits(mask)
        return encoded, None if mask is None else action_coder.masks(mask)

    def _decode(self, seat: int, action: Any) -> Any:
        return self._layout.action_coders[seat].decode(action, self._fixed_bits[seat])

    def _mark_done(self, agent: Any, reward: float, info: Any, last_observation: Any) -> None:
        """Records that an agent is done. `last_observation` is None if it was terminated, and not truncated."""
        seat, rank_by = self._seat(agent), self._layout.settings.rank_by
        if last_observation is None:
            self._terminated.add(seat)
        else:
            self._last_observations[seat] = self._layout.observation_coders[seat].encode(last_observation)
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
        """The final turn. It is truncated if any seat ever was, and the terminated seats then count as having left."""
        seats, ranks = range(len(self._layout.agents)), None
        if self._scores:
            lowest = min(self._scores.values())  # for an agent that never joined
            ranks = rank_teams(np.array([self._scores.get(seat, lowest) for seat in seats]), self._layout.teams)
        if not self._last_observations:
            return Turn(rewards=rewards, terminated=True, ranks=ranks)
        left = [seat for seat in seats if seat not in self._last_observations]
        return Turn(self._last_observations, rewards=rewards, truncated=True, ranks=ranks, left=left)


class TurnBasedMatch(_Match):
    def __init__(self, env: Any, layout: AgentLayout, renderers: RenderPool) -> None:
        super().__init__(env, layout, renderers)
        self._turn_rewards = TurnRewards()
        self._final: tuple[Sketch, Mapping[Any, Any]] | None = None  # from before the last agents were removed
        self._drawing: PlaneGrid | PokerTable | None = None  # only while a match is captured

    def reset(self, seed: int) -> Turn:
        self._begin()
        self._done: set[Any] = set()
        self._final = None
        self._turn_rewards.reset()
        self._env.reset(seed=seed)
        env, layout = self._env, self._layout
        self._drawing = (PokerTable.of(env, layout) or PlaneGrid.of(env, layout)) if self._is_captured else None
        return self._next_turn()

    def step(self, actions: dict[int, Any]) -> Turn:
        ((seat, action),) = actions.items()
        self._env.step(self._decode(seat, action))
        self._steps += 1
        self._turn_rewards.after_move(self._env)
        if self._drawing:
            self._drawing.follow(seat)
        return self._next_turn()

    def stage(self) -> Stage:
        return self._drawing.stage(super().stage().teams) if self._drawing else super().stage()

    def scene(self) -> Sketch:
        if self._drawing:
            return self._drawing.sketch(None)
        return self._final[0] if self._final else super().scene()

    def scene_for(self, seat: int) -> Sketch:
        return self._drawing.sketch(seat) if self._drawing else super().scene_for(seat)

    def name_choices(self, seat: int, head: str, choices: Sequence[int]) -> list[str]:
        return list(map(self._drawing.name if self._drawing else str, choices))

    def _observations(self) -> Mapping[Any, Any]:
        if self._final:
            return self._final[1]
        return {agent: copy.deepcopy(self._env.observe(agent)) for agent in self._env.agents}

    def _rounds(self) -> int:
        return self._steps // len(self._layout.agents)

    def _next_turn(self) -> Turn:
        env, layout = self._env, self._layout
        out_of_time = self._steps >= layout.settings.max_steps * len(layout.agents)
        if out_of_time or any(env.terminations.values()) or any(env.truncations.values()) or not env.agents:
            for _ in range(len(layout.agents) + 1):
                if not self._mark_done_agents(out_of_time):
                    self._collect_final_rewards()
                    return self._finish(self._rewards(self._turn_rewards.take()))
                if not self._is_done(env.agent_selection):
                    break
                self._last()
                env.step(None)  # an agent that is done takes one last, empty turn
            else:
                raise GameError(f"{env.agent_selection} is done but keeps the turn; call _was_dead_step in step")
        seat = self._seat(env.agent_selection)
        self._done.discard(env.agent_selection)
        observation, mask = self._read(seat, *self._last())
        rewards = self._rewards(self._turn_rewards.take())
        return Turn({seat: observation}, masks={seat: mask}, rewards=rewards or None, left=self._terminated)

    def _last(self) -> tuple[Any, Any]:
        """The observation and info of the agent whose turn it is. Call it once a turn: it also collects the reward."""
        env, agent = self._env, self._env.agent_selection
        try:
            observation, reward, _, _, info = env.last()
        except (AttributeError, KeyError):  # it keeps no `_cumulative_rewards`, or no info for this agent
            return env.observe(agent), env.infos.get(agent)
        self._turn_rewards.at_turn(agent, reward)
        return observation, info

    def _is_done(self, agent: Any) -> bool:
        return bool(self._env.terminations[agent] or self._env.truncations[agent])

    def _mark_done_agents(self, out_of_time: bool) -> bool:
        """Returns whether any agent is still playing."""
        env, playing = self._env, False
        for agent in env.agents:
            if not (out_of_time or self._is_done(agent)):
                playing = True
                self._done.discard(agent)
            elif agent not in self._done:
                self._done.add(agent)
                reward = (env.rewards if self._turn_rewards.lists_rewards else accumulated(env)).get(agent, 0)
                self._mark_done(
                    agent, reward, env.infos.get(agent), None if env.terminations[agent] else env.observe(agent)
                )
        return playing

    def _collect_final_rewards(self) -> None:
        """Gives each agent its last, empty turn, since that is when `last()` reports its last reward."""
        env = self._env
        if self._is_captured:
            self._final = self.scene(), self._observations()
        agents, present = env.agents, list(env.agents)
        gone = self._done.difference(env.agents)
        waiting = {agent: reward for agent, reward in accumulated(env).items() if agent not in gone}
        with suppress(Exception):  # many environments fail when stepped past their end, and the match is complete
            while (agent := env.agent_selection) in waiting and self._is_done(agent):
                self._last()
                del waiting[agent]
                env.step(None)
                if agent in env.agents:
                    break
                waiting = {other: accumulated(env).get(other, reward) for other, reward in waiting.items()}
        if len(agents) < len(present):  # this list may be `possible_agents` itself, which `reset` needs whole
            agents[:] = present
        self._turn_rewards.at_end(waiting)


class ParallelMatch(_Match):
    def reset(self, seed: int) -> Turn:
        self._begin()
        result = self._env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise GameError("a parallel environment's reset must return (observations, infos)")
        self._observed = result[0]
        return self._next_turn(list(self._env.agents), *result, rewards={})

    def step(self, actions: dict[int, Any]) -> Turn:
        layout = self._layout
        moves = {}
        for agent in self._playing:
            seat = layout.seat_of[agent]
            moves[agent] = self._decode(seat, actions[seat]) if seat in actions else layout.action_coders[seat].idle()
        observations, rewards, terminations, truncations, infos = self._env.step(moves)
        self._steps, self._observed = self._steps + 1, observations
        out_of_time = self._steps >= layout.settings.max_steps
        present, playing = set(self._env.agents), []
        for agent in dict.fromkeys([*moves, *self._env.agents]):
            limited = truncations.get(agent, False)
            terminated = terminations.get(agent, False) or (agent not in present and not limited)
            if terminated or limited or out_of_time:
                last_observation = None if terminated else observations.get(agent)
                self._mark_done(agent, rewards.get(agent, 0), infos.get(agent), last_observation)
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
        # In parallel form, a turn-based game gives waiting agents an empty mask. If all are empty, every seat is asked
        # to move, so that the mistake is reported.
        movers = {seat: seen[seat] for seat, mask in masks.items() if _allows_a_move(mask)}
        return Turn(movers or seen, masks=masks, rewards=rewards or None, left=self._terminated)


def _allows_a_move(mask: Any) -> bool:
    if isinstance(mask, dict):
        return not mask or any(map(_allows_a_move, mask.values()))
    return mask is None or bool(np.count_nonzero(mask))

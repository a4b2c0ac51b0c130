"""Answers one client or two as a TorchCraft server would. The computer plays a side that has no client.

With two, the first to ask for an update moves the game on and is answered at once, and the other then gets the same
frame. To be fair to the second, the unit commands of both take effect only after that update.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sparring.games.starcraft.commands import KILL, MOST_COMMANDS, SPAWN, Code, Result
from sparring.games.starcraft.protocol import messages
from sparring.games.starcraft.protocol.diffs import make_diff
from sparring.games.starcraft.protocol.frames import Frame
from sparring.games.starcraft.protocol.messages import Command, Commands, EndGame, Error, HandshakeClient, Message
from sparring.games.starcraft.scenario import Scenario
from sparring.games.starcraft.settings import GameSettings
from sparring.games.starcraft.simulator.field import Field
from sparring.games.starcraft.simulator.framing import PLAYER_NAMES, handshake
from sparring.games.starcraft.simulator.records import LAG_FRAMES

MOST_COMBINED_FRAMES = 2400
_MAPS = {"m5v5_c_far.scm": "5m", "dragoons_zealots.scm": "2d_3z"}
_UNIT_COMMANDS = (Code.COMMAND_UNIT, Code.COMMAND_UNIT_PROTECTED)


@dataclass
class _Guest:
    updates: int  # of the game, that it has seen
    frame: int
    combine: int = 1
    shown: Frame | None = None
    deaths: list[int] = field(default_factory=list)
    ending: EndGame | None = None  # which it has yet to be told of


class Host:
    def __init__(self, settings: GameSettings, seeds: Iterator[int]) -> None:
        self._settings, self._seeds = settings, seeds
        self._map = self._next_map = (f"simulated-{settings.scenario}", settings.battle)
        self._guests: dict[int, _Guest] = {}
        self._is_micro = False
        self._new_game()

    def must_wait(self, player: int, message: Message) -> bool:
        """Whether an answer would put this client two updates ahead of the other."""
        playing = self._playing()
        is_ahead = len(playing) == 2 and playing[player].updates > playing[1 - player].updates
        return is_ahead and isinstance(message, Commands)

    def drop(self, player: int) -> messages.PlayerLeft:
        self._guests.pop(player, None)
        return messages.PlayerLeft(PLAYER_NAMES[player])

    def answer(self, player: int, message: Message) -> Message:
        if isinstance(message, HandshakeClient):
            return self._greet(player, message)
        if not isinstance(message, Commands):
            return Error(f"a client cannot send a {type(message).__name__}")
        if player not in self._guests:
            return Error("there is no game for this client; send a handshake first")
        guest = self._guests[player]
        results = () if guest.ending else self._play(player, guest, message.commands)
        if guest.ending:
            del self._guests[player]
            return guest.ending
        deaths, guest.deaths = tuple(guest.deaths), []
        return messages.StateUpdate(self._show(guest), deaths, self._field.frame, self._field.battle_frames, results)

    def _playing(self) -> dict[int, _Guest]:
        return {player: guest for player, guest in self._guests.items() if guest.ending is None}

    def _new_game(self) -> None:
        self._field, self._map, self._updates = Field(self._seeds), self._next_map, 0
        self._field.deploy(self._map[1])
        self._is_sandbox = self._is_quitting = self._battle_is_over = self._is_cleared = False

    def _greet(self, player: int, greeting: HandshakeClient) -> Message:
        if greeting.protocol != messages.PROTOCOL:
            return Error(f"Wrong protocol version: {greeting.protocol}; this server speaks {messages.PROTOCOL}")
        if greeting.map:
            self._choose_map(greeting.map)
        if 1 - player not in self._playing():
            self._new_game()
        self._is_micro = greeting.micro_mode
        self._guests[player] = _Guest(self._updates, self._field.frame)
        return handshake(self._map[1], self._map[0], player, self._field.battle_frames)

    def _choose_map(self, path: str) -> None:
        name = re.split(r"[/\\]", path)[-1]
        if name.removeprefix("sp_") in _MAPS:
            self._next_map = (name, Scenario.parse(_MAPS[name.removeprefix("sp_")]))

    def _play(self, player: int, guest: _Guest, commands: tuple[Command, ...]) -> tuple[int, ...]:
        results: list[int] = [Result.TOO_MANY_COMMANDS] * len(commands)
        is_shared, deferred = len(self._playing()) == 2, []
        for number, command in enumerate(commands[:MOST_COMMANDS]):
            if is_shared and command.code in _UNIT_COMMANDS:
                deferred.append(number)
            else:
                results[number] = self._obey(player, guest, command)
        if guest.updates == self._updates and not self._is_quitting:
            self._advance(guest.combine)
        for number in deferred:
            results[number] = self._obey(player, guest, commands[number])
        guest.updates, guest.frame = self._updates, self._field.frame
        deaths = self._field.take_deaths()
        for other in self._playing().values():
            other.deaths += deaths
        if self._is_quitting or (not self._is_micro and not self._is_sandbox and self._a_side_is_empty()):
            for number, other in self._playing().items():
                has_won = self._field.has_units(number) and not self._field.has_units(1 - number)
                other.ending = EndGame(self._show(other), number != player if self._is_quitting else has_won)
        return tuple(results)

    def _obey(self, player: int, guest: _Guest, command: Command) -> int:
        code, args = command.code, command.args
        if not min(Code) <= code <= max(Code):
            return Result.UNKNOWN_COMMAND
        if len(args) < (2 if code in _UNIT_COMMANDS else int(code > Code.NOOP)):
            return Result.MISSING_ARGUMENTS
        if code in _UNIT_COMMANDS:
            delay = max(0, guest.frame + LAG_FRAMES - self._field.frame)
            return self._field.command(player, args, protected=code == Code.COMMAND_UNIT_PROTECTED, delay=delay)
        if code == Code.COMMAND_OPENBW:
            return self._spawn_or_kill(args)
        if code in (Code.QUIT, Code.RESTART, Code.EXIT_PROCESS):
            self._is_quitting = True
        elif code == Code.SET_MAP:
            self._choose_map(command.text)
        elif code == Code.SET_COMBINE_FRAMES:
            if args[0] > MOST_COMBINED_FRAMES:
                return Result.ERROR
            guest.combine = max(args[0], 1)
        return Result.DONE

    def _spawn_or_kill(self, args: tuple[int, ...]) -> int:
        if args[0] not in (KILL, SPAWN):
            return Result.UNKNOWN_COMMAND
        if len(args) < (2 if args[0] == KILL else 5):
            return Result.MISSING_ARGUMENTS
        self._is_sandbox = True  # the client sets up its own battles, so the end of one is not the end of the game
        return self._field.kill(args[1]) if args[0] == KILL else self._field.spawn(*args[1:5])

    def _advance(self, frames: int) -> None:
        self._updates += 1
        if self._is_micro and self._battle_is_over:
            self._field.remove_all()
            self._field.play_frame()
            self._battle_is_over, self._is_cleared = False, True
            return
        if self._is_cleared:
            self._field.deploy(self._map[1])
            self._is_cleared = False
        computers = {0, 1} - set(self._playing()) if self._settings.computer != "idle" else set()
        for _ in range(frames):
            self._field.play_frame()
            if self._is_micro and self._a_side_is_empty():
                self._battle_is_over = True
                return
            if self._field.battle_frames % self._settings.frames_per_step == 0:
                for computer in computers:
                    self._field.let_bot_command(self._settings.computer, computer)

    def _a_side_is_empty(self) -> bool:
        return not (self._field.has_units(0) and self._field.has_units(1))

    def _show(self, guest: _Guest) -> messages.FrameData:
        before, guest.shown = guest.shown, self._field.show()
        return make_diff(before, guest.shown) if before else guest.shown

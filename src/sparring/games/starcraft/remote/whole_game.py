"""A whole game on a server: it begins with a handshake, and the server says when it has ended."""

from collections.abc import Mapping, Sequence

from sparring.games.starcraft.commands import Command
from sparring.games.starcraft.remote.connection import Connection, Task
from sparring.games.starcraft.state import State


class GameConnection(Connection):
    _seats: list[int]  # of each client

    @property
    def states(self) -> dict[int, State]:
        """By seat. A side that the server's computer plays has none."""
        return dict(zip(self._seats, self._states.values(), strict=True))

    def send(self, commands: Mapping[int, Sequence[Command]]) -> None:
        self._run(self._exchange([commands[seat] for seat in self._seats], may_end=True))

    def _begin(self, seed: int, computer_team: int) -> Task:
        if any(state.game_ended for state in self._states.values()):
            yield from self._connect()
        elif self._is_used:
            yield from self._restart()
        self._is_used, players = True, [state.player_id for state in self._states.values()]
        self._seats = players if len(players) == 2 else [1 - computer_team]

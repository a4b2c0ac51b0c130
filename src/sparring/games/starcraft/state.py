"""A client's state, and how each reply from the server updates it."""

from dataclasses import dataclass, field, replace

from sparring.core.errors import BadMessageError
from sparring.games.starcraft.protocol.diffs import FrameDiff, apply_diff
from sparring.games.starcraft.protocol.frames import Frame, Unit
from sparring.games.starcraft.protocol.messages import (
    EndGame,
    Error,
    FrameData,
    HandshakeServer,
    Message,
    PlayerLeft,
    StateUpdate,
)

# The unit types that a melee game can have. Heroes, beacons and map revealers are not among them.
# fmt: off
KNOWN_TYPES = frozenset({
    *range(4), 5, 7, 8, 9, *range(11, 16), 30, *range(32, 48), 50, *range(58, 74), 83, 84, 85, 89, 90, *range(93, 98),
    103, *range(105, 119), 120, *range(122, 126), *range(130, 145), 146, 149, *range(154, 158), 159, 160,
    *range(162, 168), *range(169, 173), 176, 177, 178, 188, 202, 207, 208, 233,
})
# fmt: on


@dataclass(frozen=True)
class State:
    """The game after one reply. It is immutable, so it is safe to keep."""

    game: HandshakeServer  # the map and the players
    micro_battles: bool
    frame: Frame | None = None  # as it was sent, with units that have just died
    units: dict[int, tuple[Unit, ...]] = field(default_factory=dict)  # the living, by player
    deaths: tuple[int, ...] = ()  # since the previous state
    frame_from_bwapi: int = 0
    battle_frame_count: int = 0
    commands_status: tuple[int, ...] = ()
    game_ended: bool = False
    game_won: bool = False
    battle_just_ended: bool = False
    battle_won: bool = False  # of the last battle that ended
    waiting_for_restart: bool = False
    last_battle_ended: int = 0  # a frame
    players_left: tuple[int, ...] = ()
    error: str | None = None  # if the server answered with one in place of a frame
    update: StateUpdate | None = None  # the reply, if it was one; it holds the picture that REQUEST_IMAGE asks for

    @property
    def player_id(self) -> int:
        return self.game.player_id

    @property
    def enemy_id(self) -> int:
        """The other player of a two-player game."""
        return 1 - self.game.player_id

    @property
    def own_units(self) -> tuple[Unit, ...]:
        return self.units.get(self.player_id, ())

    @property
    def enemy_units(self) -> tuple[Unit, ...]:
        return self.units.get(self.enemy_id, ())


def first_state(game: HandshakeServer, *, micro_battles: bool) -> State:
    width, height = game.map_size
    layers = (game.ground_height_data, game.walkable_data, game.buildable_data)
    if min(width, height) < 1 or any(len(layer) != width * height for layer in layers):
        raise BadMessageError(f"its terrain does not fill its map of {width} by {height} walktiles")
    state = State(game, micro_battles, units=_no_units(game), waiting_for_restart=micro_battles)
    return replace(state, battle_frame_count=game.battle_frame_count)


def next_state(before: State, reply: Message) -> State:
    state = replace(before, deaths=(), commands_status=(), battle_just_ended=False, error=None, update=None)
    match reply:
        case Error():
            return replace(state, error=reply.message)
        case PlayerLeft():
            staying = [player for player in state.game.players if player.id not in state.players_left]
            leaver = [player.id for player in staying if player.name == reply.player_left][:1]
            return replace(state, players_left=(*state.players_left, *leaver))
        case EndGame():
            state = replace(state, game_ended=True, game_won=reply.game_won)
        case StateUpdate():
            state = replace(
                state,
                deaths=reply.deaths,
                frame_from_bwapi=reply.frame_from_bwapi,
                battle_frame_count=reply.battle_frame_count,
                commands_status=reply.commands_status,
                update=reply,
            )
        case _:
            raise BadMessageError(f"it is a {type(reply).__name__}, which is no answer to commands")
    state = _with_frame(state, reply.data)
    return _follow_battle(before, state) if state.micro_battles else state


def _no_units(game: HandshakeServer) -> dict[int, tuple[Unit, ...]]:
    """A frame omits a player with no units, but a script should be able to look any player up."""
    return {player.id: () for player in game.players}


def _with_frame(state: State, data: FrameData) -> State:
    if isinstance(data, FrameDiff):
        if state.frame is None:
            raise BadMessageError("it is a frame diff, and no full frame has come")
        data = apply_diff(state.frame, data)
    # Where there is no new frame, those that died earlier must stay dead.
    listed, dead = data.units if data else state.units, set(state.deaths)
    units = _no_units(state.game)
    for player, own in listed.items():
        is_other = player != state.player_id
        units[player] = tuple(unit for unit in own if unit.id not in dead and (is_other or unit.type in KNOWN_TYPES))
    return replace(state, frame=data or state.frame, units=units)


def _follow_battle(before: State, state: State) -> State:
    if state.waiting_for_restart:
        return replace(state, waiting_for_restart=not (state.own_units and state.enemy_units))
    own, enemies = ({unit.id for unit in side} for side in (before.own_units, before.enemy_units))
    for dead in state.deaths:  # when both sides die, the order decides
        own.discard(dead)
        enemies.discard(dead)
        if not own or not enemies:
            return replace(
                state,
                battle_just_ended=True,
                battle_won=not enemies,
                waiting_for_restart=True,
                last_battle_ended=state.frame_from_bwapi,
            )
    return state

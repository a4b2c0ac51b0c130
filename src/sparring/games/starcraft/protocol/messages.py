"""The messages that a client and a server exchange."""

from typing import Annotated, NamedTuple

from sparring.core.errors import BadMessageError
from sparring.games.starcraft.protocol import flat
from sparring.games.starcraft.protocol.diffs import FrameDiff
from sparring.games.starcraft.protocol.frames import Frame, Vec2

PROTOCOL = 30
PORT = 11111

FrameData = Annotated[Frame | FrameDiff | None, flat.UNION]


class HandshakeClient(NamedTuple):
    protocol: int = PROTOCOL
    map: str | None = None  # the server changes its map if this is there at all
    window_size: Vec2 | None = None
    window_pos: Vec2 | None = None
    micro_mode: bool = False


class Command(NamedTuple):
    code: int
    args: tuple[int, ...] = ()
    text: str = ""


class Commands(NamedTuple):
    commands: tuple[Command, ...] = ()


class Player(NamedTuple):
    id: int
    race: int
    name: str
    is_enemy: bool


class HandshakeServer(NamedTuple):
    """Each layer of terrain has one byte a walktile, by rows."""

    lag_frames: int
    map_size: Vec2
    ground_height_data: bytes
    walkable_data: bytes
    map_name: str
    is_replay: bool
    player_id: int
    neutral_id: int
    battle_frame_count: int
    buildable_data: bytes
    start_locations: tuple[Vec2, ...]
    players: tuple[Player, ...]


class StateUpdate(NamedTuple):
    data: FrameData
    deaths: tuple[int, ...] = ()
    frame_from_bwapi: int = 0
    battle_frame_count: int = 0
    commands_status: flat.SignedBytes = ()
    img_mode: str = ""
    screen_position: Vec2 = Vec2(0, 0)
    visibility: bytes = b""
    visibility_size: Vec2 = Vec2(0, 0)
    img_data: bytes = b""
    img_size: Vec2 = Vec2(0, 0)


class PlayerLeft(NamedTuple):
    player_left: str


class EndGame(NamedTuple):
    data: FrameData
    game_won: bool


class Error(NamedTuple):
    message: str


Message = HandshakeClient | Commands | HandshakeServer | StateUpdate | PlayerLeft | EndGame | Error


class _Envelope(NamedTuple):
    msg: Annotated[Message | None, flat.UNION]
    uid: str | None


def encode(message: Message, uid: str | None = None) -> bytes:
    return flat.encode(_Envelope(message, uid))


def decode(data: bytes) -> Message:
    message = flat.decode(_Envelope, data).msg
    if message is None:
        raise BadMessageError("it is empty")
    return message

"""Where moments come from: the simulator's arrays, or battles that call."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sparring.core.game import Request
from sparring.games.common.phases import Backend
from sparring.games.moba.moment import Moment


@dataclass(frozen=True)
class News:
    matches: np.ndarray  # [M] slots
    moment: Moment
    lost: np.ndarray  # slots whose battle fell silent or began afresh; they are idle now
    requests: tuple[Request, ...] = ()


class Battles(Backend, Protocol):
    def start(self, matches: np.ndarray, seeds: np.ndarray) -> None: ...

    def poll(self, timeout_s: float) -> News: ...

    def send(self, matches: np.ndarray, heroes: np.ndarray, orders: np.ndarray) -> None:
        """`heroes` [M, H] UNIT are those whom the `orders` [M, H] are for."""

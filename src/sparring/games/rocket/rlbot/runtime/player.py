"""The bot: it decides every `tick_skip` ticks, and uses each decision `action_delay` ticks later, as in training.

In training, the cars wait out that delay at a kickoff. Here the countdown takes its place: the bot decides while it is
held still, so that its first action begins on the tick that frees it.
"""

from pathlib import Path

import numpy as np
from rlbot import flat
from rlbot.managers import Bot
from rlbot.utils.logging import get_logger

from sparring.games.rocket.rlbot.runtime.brain import MODEL_FILE, BotPolicy
from sparring.games.rocket.rlbot.runtime.packets import IN_PLAY, PacketReader, controller_of
from sparring.games.rocket.rlbot.runtime.seating import seated
from sparring.games.rocket.state import CONTROLS, ENDLESS_BOOST, Car, Scene

_log = get_logger("sparring")
_RELEASED = np.zeros(len(CONTROLS), np.float32)


class Player(Bot):
    folder: Path
    greedy = False
    reload = True
    _held: np.ndarray  # the controls in force
    _chosen: np.ndarray  # those of the latest decision
    _is_counting_down: bool
    _frame: int | None  # of the latest packet of play

    def initialize(self) -> None:
        self._stamp = self._model_stamp()
        self.policy = BotPolicy(self.folder)
        self.observation: dict[str, np.ndarray] = {}  # at the latest decision
        self._reader = PacketReader(self.field_info)
        self._rng = np.random.default_rng()
        self._draw = self._rng.random()  # for the next decision
        self._stand_by()

    def get_output(self, packet: flat.GamePacket) -> flat.ControllerState:
        phase, frame = packet.match_info.match_phase, packet.match_info.frame_num
        if phase == flat.MatchPhase.Paused:
            return controller_of(self._held)
        if self.reload and phase in (flat.MatchPhase.Countdown, flat.MatchPhase.Ended):
            self._load_newer_weights()
        if phase == flat.MatchPhase.Countdown and packet.balls:
            self._prepare_kickoff(packet)
            return controller_of(self._held)
        if phase not in IN_PLAY or not packet.balls:
            self._stand_by()
            return controller_of(self._held)
        if self._is_counting_down:  # the controls of the countdown's last packet have been in force for a tick
            self._is_counting_down, self._frame = False, frame - 1
            self._draw = self._rng.random()
            self._decision_due = self._frame + self.policy.tick_skip - self.policy.action_delay
        elif self._frame is None or frame < self._frame:
            self._stand_by()
            self._frame = self._decision_due = frame
        self._reader.follow(packet, frame - self._frame)
        self._frame = frame

        # Packets get skipped, so all is timed by frames: a late decision does not move the ones after it.
        if frame >= self._decision_due:
            due = frame - (frame - self._decision_due) % self.policy.tick_skip
            self._held, self._chosen = self._chosen, self._decide(packet, self._reader.scene(packet))
            self._draw = self._rng.random()
            self._decision_due, self._switch_due = due + self.policy.tick_skip, due + self.policy.action_delay
        if frame >= self._switch_due:
            self._held = self._chosen
        return controller_of(self._held)

    def _prepare_kickoff(self, packet: flat.GamePacket) -> None:
        """It decides anew while the cars settle. The random number stays, so the same state gives the same action."""
        self._stand_by()
        self._reader.follow(packet, 0)
        scene = self._reader.scene(packet)
        scene.controls[:] = scene.cars[..., Car.HOLDING_JUMP] = 0  # what the cars hold has done nothing yet
        self._held = self._chosen = self._decide(packet, scene)
        self._is_counting_down = True

    def _decide(self, packet: flat.GamePacket, scene: Scene) -> np.ndarray:
        policy = self.policy
        scene.controls[0, self.index] = self._chosen
        mutators = self.match_config.mutators
        if policy.knows_endless_boost and mutators and mutators.boost_amount == flat.BoostAmountMutator.UnlimitedBoost:
            scene.boost[:] = ENDLESS_BOOST
        scene, seat = seated(scene, [player.team for player in packet.players], self.index, policy.prefixes)
        self.observation = policy.observe(scene, seat)
        probs = policy.probabilities(self.observation, scene, seat).astype(np.float64)
        row = probs.argmax() if self.greedy else probs.cumsum().searchsorted(self._draw * probs.sum(), "right")
        return policy.controls(int(row), scene)

    def _stand_by(self) -> None:
        self._frame, self._is_counting_down = None, False
        self._decision_due = self._switch_due = 0
        self._held = self._chosen = _RELEASED
        self._reader.reset()
        self.policy.reset()

    def _load_newer_weights(self) -> None:
        try:
            stamp = self._model_stamp()
        except OSError:
            return
        if stamp != self._stamp:
            self._stamp = stamp
            try:
                self.policy = BotPolicy(self.folder, code=self.policy.code)
                _log.info("Playing with the new %s", MODEL_FILE)
            except Exception as error:  # whatever is wrong with the file, the bot must keep playing
                _log.warning("Keeping the old weights: %s", error)

    def _model_stamp(self) -> tuple[int, int, int]:
        status = (self.folder / MODEL_FILE).stat()
        return status.st_mtime_ns, status.st_size, status.st_ino

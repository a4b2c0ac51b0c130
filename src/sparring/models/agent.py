"""An agent is the policies that together can take any seat of a game. A policy file holds one agent."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import safetensors.numpy
import torch

from sparring.core.errors import SparringError
from sparring.core.files import metadata_of, require_format
from sparring.core.game import Arrays, under
from sparring.core.spec import Categorical, GameSpec, View
from sparring.models.architecture import PolicySettings, policy_views
from sparring.models.description import Description, matches_checksum, with_checksum
from sparring.models.policy import Policy, ValueMeaning, as_arrays, as_tensors
from sparring.settings import Fraction

POLICY_FORMAT = 1


Trust = Callable[[str], bool]  # whether a MODULE:NAME may be imported


def trusts_all(code: str) -> bool:
    return True


def trusts_none(code: str) -> bool:
    return False


def untrusted_code(player: str, code: str) -> SparringError:
    return SparringError(
        f"playing {player} imports {code!r}; if you trust it, give a player file that has "
        f'allow = ["{code}"] (see docs/outside-players.md)'
    )


class DamagedFileError(SparringError):
    """The bytes are not a whole policy file."""


class _Description(Description):
    spec: GameSpec
    policy: PolicySettings
    notes: dict[str, Any]
    valuation: ValueMeaning = ValueMeaning()
    real_game: bool = False
    handicap: Fraction = 0


@dataclass(frozen=True)
class Extras:
    """What a checkpoint stores beside its agent."""

    notes: dict[str, Any]
    arrays: Arrays


class Agent:
    def __init__(self, game: Mapping[str, Any], spec: GameSpec, settings: PolicySettings) -> None:
        self.game = dict(game)  # the config's [game] table, without what concerns only its machine
        self.real_game = False  # it was trained on servers or callers, which `game` need not say
        self.spec = spec
        self.settings = settings
        self.fingerprint: dict[str, Any] | None = None  # of the user's own code that the weights were trained with
        self.teachers: tuple[str, ...] = ()
        self.handicap = 0.0  # the chance of a random action, which a player file may give it
        self.policies = {key: Policy(view, settings) for key, view in policy_views(spec, settings.sharing).items()}

    def initialise(self, seed: int) -> None:
        """Fresh weights that depend on `seed` alone."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            for policy in self.policies.values():
                fresh = Policy(policy.view, self.settings)
                fresh.initialise()
                policy.load_state_dict(fresh.state_dict())

    def require_fit(self, spec: GameSpec, label: str, *, any_masks: bool = False) -> None:
        """Refuse a game in which some seat sees or does something that this agent does not."""
        for key, view in policy_views(spec, self.settings.sharing).items():
            policy = self.policies.get(key)
            if policy is None or (_unmasked(policy.view) != _unmasked(view) if any_masks else policy.view != view):
                has = describe_view(policy.view) if policy else f"no policy named {key}"
                raise SparringError(
                    f"{label} was trained for {self.game['name']} and does not fit this game: "
                    f"it has {has}, and the game needs {describe_view(view)}"
                )

    def to_bytes(self, extras: Extras | None = None) -> bytes:
        extras = extras or Extras({}, {})
        arrays = {f"extra/{name}": array for name, array in extras.arrays.items()}
        for key, policy in self.policies.items():
            arrays |= {f"policy/{key}/{name}": array for name, array in as_arrays(policy.state_dict()).items()}
        description = _Description(
            format=POLICY_FORMAT,
            game=self.game,
            spec=self.spec,
            policy=self.settings,
            notes=extras.notes,
            valuation=next(iter(self.policies.values())).value_meaning,
            fingerprint=self.fingerprint,
            real_game=self.real_game,
            handicap=self.handicap,
            teachers=self.teachers,
        )
        return safetensors.numpy.save(arrays, {"sparring": with_checksum(description.model_dump_json(), arrays)})

    @staticmethod
    def from_bytes(data: bytes, label: str, trusts: Trust = trusts_none) -> tuple["Agent", Extras]:
        """`trusts` decides whether the file's own encoder, if it names one, is imported."""
        try:
            arrays = safetensors.numpy.load(data)
            stored = json.loads(metadata_of(data)["sparring"])
            require_format(stored["format"], POLICY_FORMAT, label)
            if not matches_checksum(stored, arrays):
                raise ValueError("it does not match its checksum")
            description = _Description.model_validate(stored)
            if not isinstance(description.game.get("name"), str):
                raise ValueError("it names no game")
            if (code := description.policy.own_encoder) and not trusts(code):
                raise untrusted_code(label, code)
            with torch.device("meta"):  # allocates nothing, so the file's size bounds the memory that it takes
                agent = Agent(description.game, description.spec, description.policy)
            agent.fingerprint, agent.real_game = description.fingerprint, description.real_game
            agent.handicap, agent.teachers = description.handicap, description.teachers
            for key, policy in agent.policies.items():
                weights = as_tensors(under(arrays, f"policy/{key}/"))
                if code and _shapes(weights) != _shapes(policy.state_dict()):
                    raise SparringError(f"{code} has other layers than when {label} was trained; put the old code back")
                policy.load_state_dict(weights, assign=True)
                policy.value_meaning = description.valuation
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            reason = str(error).splitlines()[0]
            raise DamagedFileError(f"{label} is cut off, damaged or not a sparring policy file ({reason})") from None
        return agent, Extras(description.notes, under(arrays, "extra/"))


def _unmasked(view: View) -> View:
    heads = {name: replace(head, masked=False) for name, head in view.actions.items() if isinstance(head, Categorical)}
    return replace(view, actions={**view.actions, **heads})


def _shapes(tensors: Mapping[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def describe_view(view: View) -> str:
    inputs = ", ".join(f"{name}{list(space.shape)}" for name, space in view.observations.items())
    heads = ", ".join(
        f"{name}[{head.size}]" + " with a mask" * (name in view.masks) for name, head in view.actions.items()
    )
    return f"observations {inputs} and actions {heads}"

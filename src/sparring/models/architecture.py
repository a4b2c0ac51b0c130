"""The shape of an agent, known without torch: its networks, and which seat uses which."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from sparring.core.spec import GameSpec, Mode, View
from sparring.own_code.importing import CODE_NAME
from sparring.settings import Count, Number, Settings

Width = Annotated[Count, Field(ge=1, le=16384)]
Layers = Annotated[tuple[Width, ...], Field(max_length=32)]


RESIDUAL = "residual"


def _encoder(name: str) -> str:
    if name not in ("", RESIDUAL) and not re.fullmatch(CODE_NAME, name):
        raise ValueError(f'it must be "", {RESIDUAL}, or MODULE:FACTORY for your own')
    return name


class PolicySettings(Settings):
    encoder: Annotated[str, AfterValidator(_encoder)] = ""
    """`residual` for convolutions over a board, or [your own](extending.md#your-own-network) as `MODULE:FACTORY`."""
    layers: Layers = (128, 128)
    """Widths of the dense layers that follow the encoders."""
    activation: Literal["relu", "elu", "tanh"] = "relu"
    """The function after each layer."""
    memory: Annotated[Count, Field(ge=0, le=16384)] = 0
    """Width of a GRU after the dense layers; 0 for none."""
    separate_critic: bool = True
    """Give the value estimate its own encoders and layers."""
    critic_layers: Layers = ()
    """Widths of a separate or central critic's dense layers, if not those of `layers`."""
    normalise: bool = True
    """Scale inputs by their running mean and deviation, where the game allows it."""
    entity_width: Annotated[Width, Field(multiple_of=4)] = 64
    """Width of each entity's embedding, shared by four attention heads."""
    entity_attention: bool = True
    """Let entities attend to each other before they are pooled. Without it the encoder is several times as fast."""
    convolutions: tuple[tuple[Width, Width, Width], ...] = ((16, 8, 4), (32, 4, 2), (32, 3, 2))
    """Channels, kernel and stride of each layer of the image encoder."""
    image_layers: Layers = ()
    """Widths of dense layers that end the image encoder, before it is joined with other inputs."""
    vector_layers: Layers = ()
    """Widths of dense layers for each vector input, before it is joined with other inputs."""
    residual_blocks: Annotated[Count, Field(ge=0, le=64)] = 1
    """Blocks of two 3 by 3 convolutions in the residual encoder."""
    residual_channels: Width = 16
    """Channels of each of those."""
    sharpening: Annotated[Number, Field(ge=1, le=100)] = 1
    """Multiplies the logits, except in a [search](search.md) and in AlphaZero's loss."""
    sharing: Literal["shared", "team", "role"] = "shared"
    """One policy for all seats with the same view, one for each team, or one for each role."""

    @property
    def own_encoder(self) -> str | None:
        """The MODULE:FACTORY that building this network would import."""
        return self.encoder if ":" in self.encoder else None

    @property
    def for_critic(self) -> Self:
        return self.model_copy(update={"layers": self.critic_layers or self.layers})

    @model_validator(mode="after")
    def _has_a_hidden_layer(self) -> Self:
        if not self.layers and not self.memory and not self.own_encoder:
            raise ValueError("layers is empty; give at least one width, or set memory above 0")
        return self


def policy_key(spec: GameSpec, sharing: str, mode: Mode, seat: int) -> str:
    """The name of the policy that plays this seat."""
    view = spec.view_of(mode, seat)
    if sharing == "shared":
        return view
    role = mode.roles[seat] if mode.roles else f"seat{seat}"
    group = f"team{mode.teams[seat]}" if sharing == "team" else role
    return group if len(spec.views) == 1 else f"{group}.{view}"


def policy_views(spec: GameSpec, sharing: str) -> dict[str, View]:
    """Every policy that an agent needs for this game, with its view."""
    return {
        policy_key(spec, sharing, mode, seat): spec.views[spec.view_of(mode, seat)]
        for mode in spec.modes.values()
        for seat in range(mode.seats)
    }

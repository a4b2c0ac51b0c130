"""What a policy's value layer means, which depends on the algorithm that trained it."""

from typing import Literal

from sparring.core.game import Arrays
from sparring.settings import Settings


class Valuation(Settings):
    kind: Literal["none", "state", "best_action"] = "none"  # none: nothing trained it, or its weights are not at hand
    temperature: float = 0  # for `best_action`: the logits are advantages over this


def valuation_in(extras: Arrays) -> Valuation:
    """For a file that does not say. Only a checkpoint shows, by what its learner keeps, how it was trained."""
    kept = {name.rpartition("/learner/")[2]: array for name, array in extras.items()}
    if "temperature" in kept:
        return Valuation(kind="best_action", temperature=kept["temperature"].item())
    central = any(name.startswith("central/") for name in kept)
    return Valuation(kind="state") if "moments" in kept and not central else Valuation()

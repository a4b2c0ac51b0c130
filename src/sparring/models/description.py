"""What every kind of policy file says about its game. Any such file may be shared, or be a stranger's."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, PlainSerializer

from sparring.core.secret_args import shared_fingerprint, shared_game, without_variables

_READ = AfterValidator(without_variables)


class Description(BaseModel):
    """Secrets go when it is written, not when it is read, so a file that still holds one plays as it did."""

    format: int
    game: Annotated[dict[str, Any], _READ, PlainSerializer(lambda game: shared_game(game))]
    fingerprint: Annotated[dict[str, Any] | None, _READ, PlainSerializer(shared_fingerprint)] = None

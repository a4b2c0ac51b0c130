"""Takes fingerprints, and refuses weights whose stored fingerprint differs from that of the current code."""

import json
import logging
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from sparring.core.errors import SparringError
from sparring.core.secret_args import hidden_keys, shared_game, with_hidden_filled
from sparring.games.common.projection import Outputs, differences
from sparring.games.fingerprints.process import ATTEMPTS, outputs_of
from sparring.games.registry import code_in_settings, is_stock_game, options_of, without_local_keys

log = logging.getLogger(__name__)
Table = Mapping[str, Any]
StoredFingerprint = dict[str, Any] | None  # a fingerprint as JSON, which is how files hold it
_WHY_UNCHECKED = "it cannot be loaded on its own, does not repeat from a seed, is slow, or needs a server"


class _Fingerprint(BaseModel):
    format: Literal[1] = 1
    game: dict[str, Any]  # the part of the [game] table that it was taken with
    outputs: Outputs


class CodeCheck:
    """Caches each `[game]` table's outputs for one command. It runs the code that a table names, so vet that first."""

    def __init__(self, allow_changes: bool = False) -> None:
        self._allow_changes = allow_changes
        self._outputs: dict[str, Outputs] = {}

    def take(self, table: Table) -> StoredFingerprint:
        """The fingerprint for `table`. None if it names none of the user's code, or that code cannot be checked."""
        game = _relevant_keys(table)
        if not _has_user_code(game):
            return None
        if outputs := self._outputs_of(game):
            return _Fingerprint(game=game, outputs=outputs).model_dump(mode="json")
        log.info("edits to %s will not be noticed: %s", game["name"], _WHY_UNCHECKED)
        return None

    def renew(self, label: str, stored: StoredFingerprint, table: Table, *, trusted: bool = True) -> StoredFingerprint:
        """Checks `stored`, and returns the fingerprint for weights that go on training with `table`."""
        is_same = self.require_same(label, stored, table, trusted=trusted)
        may_keep = is_same and trusted and not self._allow_changes and _has_user_code(_relevant_keys(table))
        return self.take(table) or (stored if may_keep else None)  # the code may have been slow just this once

    def require_same(self, label: str, stored: StoredFingerprint, table: Table, *, trusted: bool = True) -> bool:
        """Raises if the code of `table` no longer matches `stored`. If changes are allowed, it returns False instead.

        The code runs with the stored settings, so that a new setting does not count as an edit. An untrusted file must
        not choose the arguments of a user's game, so it is checked only if its arguments are the current ones.
        """
        then, now = _read(stored), _relevant_keys(table)
        if then is None or not now or then.game.get("name") != now["name"]:
            return True
        secret_keys, then.game = hidden_keys(then.game), with_hidden_filled(then.game, now)
        if code := code_in_settings(now):
            game = now | {key: then.game[key] for key in code.size_keys if key in then.game}
        elif not _has_user_code(now):  # only a forged file has a fingerprint of such a game
            return True
        elif trusted or then.game.get("args", {}) == now.get("args", {}):
            game = then.game if trusted else now
        else:
            return True
        changed = self._changes(then.outputs, game)
        if changed is None:
            log.warning("%s is not checked against the code of %s: %s", label, now["name"], _WHY_UNCHECKED)
        # A new setting may also undo an edit, such as to the default of an argument.
        if not changed or (game != now and self._changes(then.outputs, now) == []):
            return True
        message = f"{label} was made with other code: {_describe(changed, now)}"
        old, new = (outputs[changed[0][0]].get(changed[0][1]) for outputs in (then.outputs, self._outputs_of(game)))
        if old and new and old.shape != new.shape:
            message += f". The shape was {list(old.shape)}, and is now {list(new.shape)}"
        if secret_keys:
            message += f". Or it was made with another value of {', '.join(secret_keys)}"
        if not self._allow_changes:
            raise SparringError(
                f"{message}. Put the old code back; or, to go on with the new code, add "
                "--allow-changed-code (in Python, allow_changed_code=True)"
            )
        log.warning("%s. Going on, as asked", message)
        return False

    def _changes(self, stored: Outputs, game: Table) -> list[tuple[str, str]] | None:
        """The outputs that changed in the same way in every attempt, or None if they cannot be compared."""
        outputs = self._outputs_of(game)
        if not stored.keys() & outputs.keys():
            return None
        if not (changed := differences(stored, outputs)):
            return []
        for attempt in range(1, ATTEMPTS):
            again = self._outputs_of(game, attempt)
            unstable = {key for key, _ in differences(outputs, again)}
            changed = [(key, name) for key, name in changed if key in again and key not in unstable]
        return changed or None

    def _outputs_of(self, game: Table, attempt: int = 0) -> Outputs:
        key = json.dumps([game, attempt], sort_keys=True, default=str)
        if key not in self._outputs:
            self._outputs[key] = outputs_of(game, attempt)
        return self._outputs[key]


def code_changed(first: StoredFingerprint, second: StoredFingerprint) -> bool:
    """Whether the code changed between two versions of one run."""
    one, other = _read(first), _read(second)
    if not one or not other or shared_game(one.game) != shared_game(other.game):
        return False
    return bool(differences(one.outputs, other.outputs))


def _read(stored: StoredFingerprint) -> _Fingerprint | None:
    """Returns None for a fingerprint that is missing, damaged or of a newer format."""
    try:
        return _Fingerprint.model_validate(stored)
    except ValidationError:
        return None


def _relevant_keys(table: Table) -> dict[str, Any]:
    """The keys that affect observations and actions. Empty for an invalid table, whose code was never vetted."""
    if not (code := code_in_settings(table)):
        return dict(table)
    try:
        options = options_of(without_local_keys(table)).model_dump(mode="json")
    except SparringError:
        return {}
    return {"name": table["name"]} | {key: options[key] for key in (*code.code_keys, *code.size_keys)}


def _has_user_code(game: Table) -> bool:
    if code := code_in_settings(game):
        return any(":" in game[key] for key in code.code_keys)
    return bool(game) and not is_stock_game(game["name"])


def _describe(changed: list[tuple[str, str]], game: Table) -> str:
    if code := code_in_settings(game):
        keys = dict.fromkeys(key.partition("/")[0] for key, _ in changed)
        return ", and ".join(f"game.{key} ({game[key]}) now {code.code_keys[key]}" for key in keys)
    return (
        f"from the same seeds and actions, {game['name']} now gives other observations. A new rule or start state "
        "may be harmless, but a new meaning for an observation or action breaks the policy"
    )

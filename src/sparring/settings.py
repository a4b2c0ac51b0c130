"""Typed, frozen settings whose errors name the key."""

import difflib
import json
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
)

from sparring.core.errors import SparringError


class SettingError(SparringError):
    def __init__(self, message: str, key: tuple[str, ...] = (), value: Any = None, *, is_across_keys: bool = False):
        super().__init__(message)
        self.key, self.value, self.is_across_keys = key, value, is_across_keys


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


def _fits_float32(value: float) -> float:
    if abs(value) > 3.4e38:
        raise ValueError("it must be smaller than 3.4e38, the largest number that a network computes with")
    return value


# For a key that is None where the user writes "auto".
READS_AUTO = BeforeValidator(lambda value: None if value == "auto" else value)
WRITES_AUTO = WrapSerializer(lambda value, write: "auto" if value is None else write(value))

# Pydantic would read `true` as 1. A count may be written 1e6.
Count = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Float32 = Annotated[Number, AfterValidator(_fits_float32)]
Positive = Annotated[Count, Field(ge=1)]
Weight = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]

SettingsT = TypeVar("SettingsT", bound=BaseModel)


def parse_settings(model: type[SettingsT], table: Mapping[str, Any], prefix: str = "") -> SettingsT:
    """Check `table` against `model`. `prefix`, such as "game.", goes before each key in an error."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problem = min(error.errors(), key=_is_across_keys)
        key = (*filter(None, prefix.split(".")), *map(str, problem["loc"]))
        message = _explain(problem, model, prefix)
        raise SettingError(message, key, problem["input"], is_across_keys=_is_across_keys(problem)) from None


def whole_number(name: str, value: Any) -> int:
    """A count that a script gives, perhaps as 1e6."""
    try:
        return TypeAdapter(Count).validate_python(value)
    except ValidationError:
        raise SparringError(f"{name} is {value!r}; it must be a whole number") from None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest known one, or else all of them."""
    choices = list(known)
    nearest = difflib.get_close_matches(word, choices, n=1) or difflib.get_close_matches(word.lower(), choices, n=1)
    if nearest:
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(choices)}" if choices else "there are none"


def keys_of(model: type[BaseModel], prefix: str = "") -> list[str]:
    """Every dotted key of `model`, tables included."""
    keys = []
    for name, info in model.model_fields.items():
        keys.append(prefix + name)
        kind = info.annotation
        if typing.get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            keys += keys_of(kind, f"{prefix}{name}.")
    return keys


def _is_across_keys(problem: Any) -> bool:
    return problem["type"] == "value_error" and isinstance(problem["input"], dict)


def _as_list(value: Any) -> str:
    """What was probably meant."""
    if not isinstance(value, str):
        return json.dumps([value], default=str)
    items = [item.strip(" \"'") for item in value.strip("[]() ").split(",") if item.strip()]
    if all(re.fullmatch(r"[-+\d.e_ ]+", item) and item != "e" for item in items):
        return f"[{', '.join(number for item in items for number in item.split())}]"
    return json.dumps(items, ensure_ascii=False)


def _explain(problem: Any, model: type[BaseModel], prefix: str) -> str:
    key = (prefix + ".".join(str(part) for part in problem["loc"])).rstrip(".")
    if problem["type"] == "extra_forbidden":
        value = problem["input"]
        if isinstance(value, dict) and len(value) == 1:  # a misspelt table: judge the whole key that was typed
            key += f".{next(iter(value))}"
        return f"unknown key {key}; {_nearest_key(key, keys_of(model, prefix))}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{key} is {problem['input']!r}; it must be a table, set as {key}.KEY=VALUE"
    if problem["type"] in ("tuple_type", "list_type") and not isinstance(problem["input"], dict):
        return f"{key} is {problem['input']!r}; it must be a list, so write {_as_list(problem['input'])}"
    reason = re.sub(r"^\w+ should", "it must", problem["msg"].removeprefix("Value error, "))
    if isinstance(problem["input"], dict):  # a check across several keys names them itself
        return f"{key}: {reason}" if key else reason
    return f"{key} is {problem['input']!r}; {reason}"


def _nearest_key(key: str, known: list[str]) -> str:
    table, _, name = key.rpartition(".")
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    if elsewhere:
        return f"did you mean {elsewhere[0]}?" + " In a file it stands above the first table" * (
            "." not in elsewhere[0]
        )
    siblings = {other.rpartition(".")[2]: other for other in known if other.rpartition(".")[0] == table}
    nearest = difflib.get_close_matches(name, list(siblings), n=1)
    if nearest:
        return f"did you mean {siblings[nearest[0]]}?"
    return suggest(key, known if difflib.get_close_matches(key, known) or not siblings else siblings.values())

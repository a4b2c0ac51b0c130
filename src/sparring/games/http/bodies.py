"""Decodes a request's body as JSON, or raises a `Refusal` that says what is wrong."""

import json
import reprlib
from http import HTTPStatus
from typing import Any

import orjson

from sparring.core.errors import SparringError


class Refusal(SparringError):
    """A rejected request. The client gets `status`, and the message as `{"error": ...}`."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


def encoding_of(data: bytes) -> str:
    """UTF-16 if the data starts with its byte-order mark, and otherwise UTF-8."""
    return json.detect_encoding(data[:3])  # given a fourth byte, it would also guess from zero bytes


def text_of(body: bytes) -> str:
    """Decodes a body, and strips its byte-order mark and surrounding white space."""
    try:
        return body.decode(encoding_of(body)).strip()
    except UnicodeDecodeError:
        raise Refusal("the body is neither UTF-8 nor UTF-16; send UTF-8") from None


def json_object(text: str) -> dict[str, Any]:
    if not text:
        raise Refusal("the request has no body; send a JSON object")
    try:
        data = orjson.loads(text)  # it refuses NaN, and nesting beyond 1024 levels
    except orjson.JSONDecodeError as error:
        raise Refusal(f"the body is not valid JSON: {error}") from None
    return as_object(data, "the body")


def as_object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise invalid(what, value, "a JSON object")
    return value


def invalid(what: str, value: Any, wanted: str) -> Refusal:
    return Refusal(f"{what} is {'missing' if value is None else reprlib.repr(value)}; it must be {wanted}")

"""From a request's bytes to plain data, or to a refusal that says what is wrong."""

import codecs
import reprlib
from http import HTTPStatus
from typing import Any

import orjson

from sparring.core.errors import SparringError


class Refusal(SparringError):
    """The caller gets the status, and the message as `{"error": ...}`."""

    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status


def text_of(body: bytes) -> str:
    """Without a byte-order mark, or white space at either end."""
    wide = body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return body.decode("utf-16" if wide else "utf-8-sig").strip()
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
        raise wrong(what, value, "a JSON object")
    return value


def wrong(what: str, value: Any, wanted: str) -> Refusal:
    return Refusal(f"{what} is {'missing' if value is None else reprlib.repr(value)}; it must be {wanted}")

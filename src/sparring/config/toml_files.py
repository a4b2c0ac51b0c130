"""Reads hand-written TOML. An error shows the line with the mistake, and how to correct it."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.config.redaction import HIDDEN, shareable, without_secrets
from sparring.core.errors import SparringError
from sparring.core.files import read_config_text
from sparring.core.secret_args import scalars_in
from sparring.settings import SettingError

_LONGEST_LINE = 160
_HEADER = re.compile(r"\s*\[+\s*([A-Za-z][\w.\"' -]*?)\s*\]")
_ASSIGNMENT = re.compile(r"(\s*([\w\"'][\w.\"' -]*?)\s*=\s*)(.*)")
_WINDOWS_PATH = "write a Windows path in single quotes, or with / for each backslash"
_COMMON_MISTAKES = (
    (r"\x00", "save it as UTF-8"),
    (r"^\s*(```|~~~)", "that is a Markdown fence; delete it, and the one that closes it"),
    (r'"[^"]*\\', _WINDOWS_PATH),
    (r"[\u2018\u2019\u201c\u201d]", 'use straight quotes, as in "text"'),
    (r"[\u00a0\u202f]", "that line has a no-break space; type an ordinary one"),
    (r"=\s*-?\d+[,\s]\d", "write a number as 1_000_000, 1e6 or 0.5, and a list as [64, 64]"),
    (r"^\s*(;|//)", "begin a comment with #"),
    (r"^\s*[\w.-]+\s*:", "write KEY = VALUE, with = and not a colon"),
    (r"=\s*(None|null|nil)?\s*(#.*)?$", "give a value, or leave the key out for its default"),
)
_TOKEN = re.compile(r"""("[^"]*"|'[^']*'|[\w.-]+\s*=)|[^\s,\[\]{}()"'=][^,\[\]{}"'=]*?(?=\s*([,\]}]|$))""")
_ESCAPED = re.compile(r"[\b\t\n\f\r]")
_LIKE_A_PATH = re.compile(r"([A-Za-z]:|\.\.?|~)[\b\t\n\f\r\\]|\\|[^ ]*\w\.[A-Za-z]\w{0,11}\Z")


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    key: tuple[str, ...]  # the full key; a continuation line has the key of its assignment

    def shown(self, text: str | None = None) -> str:
        """The line, or a corrected `text` for it, with any secret hidden."""
        text = self.text if text is None else text
        probe: Any = dict.fromkeys(re.findall(r"[\w-]+", text), "x") or "x"
        for part in reversed(self.key):
            probe = {part: probe}
        if HIDDEN in str(shareable(probe)) and not _HEADER.match(text):
            text = (found[1] if (found := _ASSIGNMENT.match(text)) and found[2].endswith(self.key[-1]) else "") + HIDDEN
        text = re.sub(r"\w+://[^\s\"']+", lambda url: without_secrets(url[0]), text.strip())
        return "".join(char if char.isprintable() else " " for char in text[:_LONGEST_LINE])

    def error(self, path: Path, message: str) -> SparringError:
        return SparringError(f"{path}, line {self.number}: {message}\n    {self.shown()}")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_config_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SparringError(f"{path} is not valid TOML: it is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        lines, place = list(_lines(text)), re.search(r" \(at (line (\d+)|end).*", str(error))
        line = lines[int(place[2]) - 1] if place and place[2] else list(_lines(text.rstrip()))[-1]
        complaint = str(error).removesuffix(place[0] if place else "")
        raise line.error(path, f"not valid TOML; {_advice(line, complaint)}") from None


def read_user_toml(path: Path, top_keys: tuple[str, ...]) -> dict[str, Any]:
    """Like `read_toml`, but also refuses likely mistakes that are valid TOML. `top_keys` must be outside any table."""
    table = read_toml(path)
    for line in _lines(read_config_text(path)):
        is_free = line.key[:2] in (("game", "args"), ("league", "imports"))  # these tables take any key
        if len(line.key) > 1 and line.key[-1] in top_keys and not is_free:
            message = f"{line.key[-1]} stands in the table [{'.'.join(line.key[:-1])}]; move it above the first table"
            raise line.error(path, message)
        if re.search(r'"[^"]*(?<!\\)\\[btnfr]', line.text):
            for value in scalars_in(_value_at(table, line.key)):
                if isinstance(value, str) and _ESCAPED.search(value) and (_LIKE_A_PATH.match(value) or not is_free):
                    raise line.error(path, rf"in double quotes, \t is a tab and \n a new line; {_WINDOWS_PATH}")
    return table


def with_source_line(error: SparringError, path: Path, otherwise: str = "") -> SparringError:
    """Adds the file's line to an error about one of its values. Any other error gets the prefix `otherwise`."""
    if isinstance(error, SettingError):
        with suppress(SparringError):
            table = read_toml(path)
            for line in sorted(_lines(read_config_text(path)), key=lambda line: -len(line.key)):
                if line.key and error.key[: len(line.key)] == line.key and _value_at(table, error.key) == error.value:
                    return line.error(path, str(error))
    return SparringError(f"{otherwise}{error}") if otherwise else error


def _lines(text: str) -> Iterator[_Line]:
    table: tuple[str, ...] = ()
    key = table
    for number, line in enumerate(text.split("\n"), 1):
        if header := _HEADER.match(line):
            key = table = _parts(header[1])
        elif assignment := _ASSIGNMENT.match(line):
            key = table + _parts(assignment[2])
        yield _Line(number, line, key)


def _parts(key: str) -> tuple[str, ...]:
    return tuple(part.strip(" \"'") for part in key.split("."))


def _value_at(value: Any, key: tuple[str, ...]) -> Any:
    for part in key:
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _advice(line: _Line, complaint: str) -> str:
    if re.search("overwrite|twice", complaint):
        return "that is set twice; keep one"
    if advice := next((advice for pattern, advice in _COMMON_MISTAKES if re.search(pattern, line.text)), None):
        return advice
    if assignment := _ASSIGNMENT.match(line.text):
        value = re.sub(r"\s+#[^\"']*$", "", assignment[3]).strip()
        value = re.sub(r"^\((.*)\)$", r"[\1]", value)
        items = _TOKEN.sub(lambda token: token[1] or _as_toml(token[0]), value)
        corrected = assignment[1] + (items if value.startswith(("[", "{", '"', "'")) else _as_toml(value))
        if _parses(corrected):
            if HIDDEN in (shown := line.shown(corrected)):
                return "write text in quotes, true and false in lower case, and 0.5 for .5"
            return f"write {shown}"
    return complaint[:1].lower() + complaint[1:]


def _as_toml(word: str) -> str:
    flags = {"yes": "true", "on": "true", "no": "false", "off": "false"}
    meant = re.sub(r"(?<!\d)\.(?=\d)", "0.", re.sub(r"(?<=\d)\.(?!\d)", ".0", flags.get(word.lower(), word.lower())))
    if _parses(f"value = {meant}"):
        return meant
    return f"'{word}'" if "\\" in word else f'"{word}"'


def _parses(text: str) -> bool:
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return bool(tomllib.loads(text))
    return False

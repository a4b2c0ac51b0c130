"""Raw logs: a line for each request, of `YYYY-MM-DD HH:MM:SS -- ` and then its body."""

import io
import logging
import os
import reprlib
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sparring.core.errors import SparringError
from sparring.core.notices import notify
from sparring.games.http.bodies import Refusal, encoding_of
from sparring.games.moba.protocol.frames import Frame, read_frame

log = logging.getLogger(__name__)
LONGEST_LINE = 64 << 20  # characters; as large as `max_body_kb` can be
_MOST_WARNINGS = 5


class LogWriter:
    """Appends frames until the file is full or cannot be written. Play goes on either way."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self._path, self._room = path, most_bytes
        try:
            self._file = path.open("a+b")
            if size := self._file.seek(0, os.SEEK_END):
                self._room -= size
                self._file.seek(0)
                if encoding_of(self._file.read(3)) == "utf-16":
                    self.close()
                    raise SparringError(f"game.log {path} is in UTF-16, and frames are added in UTF-8; name a new file")
                self._file.seek(size - 1)
                if self._file.read(1) != b"\n":  # a crash cut off its last line
                    self._room -= self._file.write(b"\n")
        except OSError as error:
            raise SparringError(f"cannot write game.log {path}: {error.strerror or error}") from None

    def write(self, body: str) -> None:
        if self._file.closed:
            return
        one_line = body.replace("\r", " ").replace("\n", " ")
        line = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} -- {one_line}\n".encode()
        self._room -= len(line)
        if self._room < 0:
            return self._stop("it has reached game.log_mb")
        try:
            self._file.write(line)
            self._file.flush()
        except OSError as error:
            self._stop(str(error.strerror))

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _stop(self, reason: str) -> None:
        notify(f"no more frames are written to {self._path}: {reason}")
        self.close()


class LogReader:
    """Yields a log's frames. A bad line is skipped and counted, with a warning. A cut-off last line is ignored."""

    def __init__(self, path: Path) -> None:
        self.path, self.skipped = path, 0
        self.first_problem = ""  # the number of the first line that could not be read, and why

    def __iter__(self) -> Iterator[Frame]:
        frames, problem, line = 0, "", ""
        for number, line in self._lines():
            if problem:
                self._skip(problem)
            problem = ""
            if "{" not in line and line.rstrip().endswith(("save", "_policy")):
                continue
            try:
                frame = read_frame(_body_of(line))
            except Refusal as refusal:
                problem = f"line {number}: {refusal}"
                self.first_problem = self.first_problem or problem
            else:
                frames += 1
                yield frame
        if problem and 0 < line.count("{") <= line.count("}"):
            self._skip(problem)
        if not frames:
            cause = f" ({self.first_problem})" if self.first_problem else ""
            raise SparringError(
                f"{self.path} has no frame{cause}; each line must be `YYYY-MM-DD HH:MM:SS -- ` and a frame"
            )

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with self.path.open("rb") as raw:  # once only, since it may be a pipe
                file = io.TextIOWrapper(raw, encoding_of(raw.peek(3)), errors="replace")
                for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
                    if line.strip():
                        yield number, line
        except OSError as error:
            raise SparringError(f"cannot read {self.path}: {error.strerror}") from None

    def _skip(self, problem: str) -> None:
        self.skipped += 1
        if self.skipped <= _MOST_WARNINGS:
            log.warning("skipping %s, %s", self.path, problem)


def _body_of(line: str) -> str:
    """A line's JSON, without the timestamp before it or a note after it."""
    start, end = line.find("{"), line.rfind("}")
    if start < 0:
        raise Refusal(f"it holds no frame, but {reprlib.repr(line.strip())}")
    return line[start : end + 1] if end > start else line[start:].strip()

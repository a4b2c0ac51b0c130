"""Scores against fixed opponents. Few rows hold them and a sample would miss those, so the whole file is searched."""

from sparring.dashboard.rows import MetricsFile, Row, parse_rows

_PREFIX = "validation/"
_BLOCK_BYTES = 1 << 20
_FIRST_BYTES = 8 << 20  # a small look first, so that the page opens at once
_LATER_BYTES = 512 << 20


class Scores:
    """Searches a part at each call, the newest first, and then keeps up with what is added."""

    def __init__(self) -> None:
        self.rows: list[Row] = []
        self._start = 0  # all from here to the bookmark has been searched
        self._bookmark = ""

    def catch_up(self, file: MetricsFile) -> bool:
        """Returns whether an earlier part is still to be searched."""
        searched_to, budget = file.offset_of(self._bookmark), _LATER_BYTES
        if searched_to is None:
            self.rows, self._start, searched_to, budget = [], file.end, file.end, _FIRST_BYTES
        start = min(self._start, file.next_line(self._start - budget))
        self.rows = _search(file, start, self._start) + self.rows + _search(file, searched_to, file.end)
        self._start, self._bookmark = start, file.bookmark(file.end)
        return start > 0


def _search(file: MetricsFile, start: int, stop: int) -> list[Row]:
    lines, needle = [], f'"{_PREFIX}'.encode()
    while start < stop:
        end = min(stop, file.next_line(start + _BLOCK_BYTES))
        block, place = file.read(start, end), 0
        while (found := block.find(needle, place)) >= 0:
            place = block.find(b"\n", found) + 1 or len(block)
            lines.append(block[block.rfind(b"\n", 0, found) + 1 : place])
        start = end
    return [
        {name: value for name, value in row.items() if name.startswith(_PREFIX) or name in ("steps", "seconds")}
        for row in parse_rows(lines)
    ]

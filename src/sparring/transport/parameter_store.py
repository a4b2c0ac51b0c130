"""The parameter store: it holds the newest plan and weights, and any number of readers poll it for changes."""

import threading
from collections.abc import Mapping

PLAN = "plan"
WEIGHTS = "weights/"
CRITIC = "critic/"  # sent only to the local actor that captures replays

SeenSerials = dict[str, int]  # by topic: the serial number of the last message that a reader got


class ParameterStore:
    def __init__(self) -> None:
        self._messages: dict[str, tuple[int, bytes]] = {}
        self._serial = 0
        self._changed = threading.Condition()

    def publish(self, messages: Mapping[str, bytes]) -> None:
        """Replaces these topics' messages atomically: a reader gets all of them or none."""
        with self._changed:
            for topic, message in messages.items():
                self._serial += 1
                self._messages[topic] = (self._serial, message)
            self._changed.notify_all()

    def poll(self, seen: SeenSerials, timeout_s: float = 0, *, critics: bool = True) -> dict[str, bytes]:
        """Returns the messages that have changed since `seen`, and updates `seen`."""
        with self._changed:
            self._changed.wait_for(lambda: max(seen.values(), default=0) < self._serial, timeout_s)
            fresh = {topic: entry for topic, entry in sorted(self._messages.items()) if seen.get(topic) != entry[0]}
        seen.update({topic: serial for topic, (serial, _) in fresh.items()})
        return {topic: message for topic, (_, message) in fresh.items() if critics or not topic.startswith(CRITIC)}

"""An append-only record of finished items, from which a stopped job resumes."""

import json
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any


class Journal:
    """JSON lines by key. The last line for a key counts, and a line torn by a kill is passed over."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key, self.lock = path, key, threading.Lock()
        self.items: dict[Any, dict[str, Any]] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError):
                item = json.loads(line)
                self.items[item[key]] = item

    def add(self, item: dict[str, Any]) -> None:
        with self.lock, self.path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(item))  # the newline first, so that a torn line spoils no other
        self.items[item[self.key]] = item

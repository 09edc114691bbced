"""A study on disk: its own copy of its images, the answer key, and the votes."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.errors import UserError
from bench.files import FORMAT, read_record
from bench.names import normalise_name
from bench.outputs import folder_kind
from bench.seeds import seeded_rng

RECORD = "study.json"
QUESTIONS = ("whole", "lesion")
ANSWERS = ("real", "generated")
MAX_TEXT = 200
MAX_RATERS = 10_000
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that is read as another

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS raters (
    id INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL, specialization TEXT NOT NULL, years REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS votes (
    rater INTEGER NOT NULL REFERENCES raters, position INTEGER NOT NULL, image TEXT NOT NULL, question TEXT NOT NULL,
    answer TEXT NOT NULL, seconds REAL NOT NULL, time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    PRIMARY KEY (rater, image, question)
);
PRAGMA user_version = {FORMAT};
"""


def new_code(length: int = 12) -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(length))


@dataclass(frozen=True)
class Item:
    """An image of the study, with its answer."""

    image: str
    truth: str
    model: str  # that made it or, of a real image, its counterpart
    label: str
    sources: list[str]


@dataclass(frozen=True)
class Turn:
    """Where a rater stands."""

    name: str
    position: int  # images done
    image: Path | None  # the next one, if any is left


class Study:
    """A rater is known by a secret code, never by name, so that two people of one name stay apart."""

    def __init__(self, root: Path) -> None:
        if folder_kind(root) != "study" or not (root / RECORD).exists():
            raise UserError(f"{root} is not a study. Make one with: python -m bench study create RUN --out STUDY")
        record = read_record(root / RECORD)
        self.root, self.id, self.synthetic = root, record["id"], record["drawn"]
        self.items = [Item(**item) for item in record["items"]]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """Open one transaction, which is on the disk when the block ends."""
        with closing(sqlite3.connect(self.root / "votes.sqlite", timeout=60, isolation_level=None)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise UserError(f"The votes in {self.root} have format {version}. Upgrade LeafBench.")
            if not version:
                database.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
            with database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    def enrol(self, name: str, specialization: str, years: float) -> str:
        """Add a rater, and return their code."""
        name, specialization = " ".join(normalise_name(name).split()), " ".join(specialization.split())
        if not name or max(len(name), len(specialization)) > MAX_TEXT:
            raise UserError(f"Give a name, and keep it and the specialization under {MAX_TEXT} characters.")
        if not 0 <= years <= 100:
            raise UserError("Years of experience must be from 0 to 100.")
        code = new_code()
        with self._database() as database:
            row = database.execute("INSERT INTO raters VALUES (NULL, ?, ?, ?, ?)", (code, name, specialization, years))
            if (row.lastrowid or 0) > MAX_RATERS:
                raise UserError("This study is full.")
        return code

    def turn(self, code: str) -> Turn:
        with self._database() as database:
            return self._turn(database, code)[1]

    def vote(self, code: str, position: int, answers: dict[str, str], seconds: dict[str, float]) -> Turn:
        """Store both answers for the image at `position`. For any other than the next, nothing changes."""
        if any(answers.get(q) not in ANSWERS or not 0 <= seconds.get(q, -1) < 1e9 for q in QUESTIONS):
            raise UserError("Answer both questions.")
        with self._database() as database:
            rater, turn = self._turn(database, code)
            if turn.image and position == turn.position:
                database.executemany(
                    "INSERT INTO votes (rater, position, image, question, answer, seconds) VALUES (?, ?, ?, ?, ?, ?)",
                    [(rater, position, turn.image.name, q, answers[q], seconds[q]) for q in QUESTIONS],
                )
            return self._turn(database, code)[1]

    def _turn(self, database: sqlite3.Connection, code: str) -> tuple[int, Turn]:
        code = "".join(filter(str.isalnum, code)).upper()
        found = database.execute("SELECT id, name FROM raters WHERE code = ?", (code,)).fetchone()
        if not found:
            raise UserError("No rater has this code.")
        rater, name = found
        (done,) = database.execute("SELECT count(DISTINCT image) FROM votes WHERE rater = ?", (rater,)).fetchone()
        order = seeded_rng(self.id, code).permutation(len(self.items))
        image = self.root / "images" / self.items[order[done]].image if done < len(order) else None
        return rater, Turn(name, done, image)

    def votes(self) -> pd.DataFrame:
        """Tabulate the votes, with the answer key joined on. Raters of one name are numbered."""
        with self._database() as database:
            raters = pd.read_sql("SELECT id, name, specialization, years FROM raters ORDER BY id", database)
            votes = pd.read_sql("SELECT * FROM votes ORDER BY rater, position, question DESC", database)
        shown: dict[str, int] = {}
        for number, name in zip(raters["id"], raters["name"], strict=True):
            label, copy = name, 1
            while label in shown:
                label = f"{name} ({(copy := copy + 1)})"
            shown[label] = number
        raters["rater"] = list(shown)
        votes = votes.rename(columns={"rater": "id"}).merge(raters, on="id").merge(pd.DataFrame(self.items), on="image")
        votes["finished"] = votes.groupby("id")["image"].transform("nunique") == len(self.items)
        first = ["rater", "image", "truth", "question", "answer", "model", "label"]
        return votes[[*first, "seconds", "position", "time", "specialization", "years", "finished"]]

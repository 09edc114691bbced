"""A study on disk: its own copy of its images, the answer key, and the votes."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bench.errors import UserError
from bench.files import read_record
from bench.names import normalise_name
from bench.outputs import folder_kind
from bench.seeds import seeded_rng

RECORD = "study.json"
QUESTIONS = ("whole", "lesion")
ANSWERS = ("real", "generated")
MAX_TEXT = 200
MAX_RATERS = 10_000
_CODE_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that is read as another

_NOW = "strftime('%Y-%m-%dT%H:%M:%SZ')"
# The statements that bring the votes from each format to the next. A new store starts at 0.
_MIGRATIONS = (
    (
        """CREATE TABLE raters (
            id INTEGER PRIMARY KEY, code TEXT NOT NULL UNIQUE,
            name TEXT NOT NULL, specialization TEXT NOT NULL, years REAL NOT NULL
        )""",
        f"""CREATE TABLE votes (
            rater INTEGER NOT NULL REFERENCES raters, position INTEGER NOT NULL, image TEXT NOT NULL,
            question TEXT NOT NULL, answer TEXT NOT NULL, seconds REAL NOT NULL, time TEXT NOT NULL DEFAULT ({_NOW}),
            PRIMARY KEY (rater, image, question)
        )""",
    ),
    (
        "ALTER TABLE raters ADD COLUMN excluded INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE replaced_votes AS SELECT * FROM votes WHERE 0",
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
)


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
    position: int  # in the rater's own order, from 0
    image: Path | None  # None once all are done
    answers: dict[str, str] = field(default_factory=dict)  # by question, if the rater has gone back to this image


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
        connection = sqlite3.connect(self.root / "votes.sqlite", timeout=60, isolation_level=None)
        with closing(connection) as database, database:
            database.execute("BEGIN IMMEDIATE")
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > len(_MIGRATIONS):
                raise UserError(f"The votes in {self.root} have format {version}. Upgrade LeafBench.")
            for number, statements in enumerate(_MIGRATIONS[version:], version + 1):
                for statement in *statements, f"PRAGMA user_version = {number}":
                    database.execute(statement)
            yield database

    def access_code(self) -> str:
        """Return the code that raters on other machines sign in with. It is kept, so that it outlasts a restart."""
        with self._database() as database:
            database.execute("INSERT OR IGNORE INTO settings VALUES ('access_code', ?)", (new_code(),))
            return database.execute("SELECT value FROM settings WHERE name = 'access_code'").fetchone()[0]

    def enrol(self, name: str, specialization: str, years: float) -> str:
        """Add a rater, and return their code."""
        name, specialization = " ".join(normalise_name(name).split()), " ".join(specialization.split())
        if not name or max(len(name), len(specialization)) > MAX_TEXT:
            raise UserError(f"Give a name, and keep it and the specialization under {MAX_TEXT} characters.")
        if not 0 <= years <= 100:
            raise UserError("Years of experience must be from 0 to 100.")
        code = new_code()
        with self._database() as database:
            row = database.execute(
                "INSERT INTO raters (code, name, specialization, years) VALUES (?, ?, ?, ?)",
                (code, name, specialization, years),
            )
            if (row.lastrowid or 0) > MAX_RATERS:
                raise UserError("This study is full.")
        return code

    def turn(self, code: str, *, back: bool = False) -> Turn:
        """Return the rater's next image or, with `back`, the one that they answered last."""
        with self._database() as database:
            return self._turn(database, code, back=back)[1]

    def vote(
        self, code: str, position: int, answers: dict[str, str], seconds: dict[str, float], *, back: bool = False
    ) -> Turn:
        """Store both answers for the next image or, with `back`, change those for the last. A repeat is harmless."""
        if any(answers.get(q) not in ANSWERS or not 0 <= seconds.get(q, -1) < 1e9 for q in QUESTIONS):
            raise UserError("Answer both questions.")
        with self._database() as database:
            rater, turn = self._turn(database, code, back=back)
            stored = _answers(database, rater, position)
            for question in (q for q in QUESTIONS if answers[q] != stored.get(q)):
                if not turn.image or position != turn.position:
                    raise UserError(
                        f"These answers for image {position + 1} were not saved: the test has moved on, perhaps in "
                        "another tab. Your earlier answers stand."
                    )
                vote = rater, position, question
                database.execute(
                    "INSERT INTO replaced_votes SELECT * FROM votes WHERE (rater, position, question) = (?, ?, ?)", vote
                )
                database.execute(
                    "REPLACE INTO votes (rater, position, question, image, answer, seconds) VALUES (?, ?, ?, ?, ?, ?)",
                    (*vote, turn.image.name, answers[question], seconds[question]),
                )
            return self._turn(database, code)[1]

    def exclude(self, code: str, *, excluded: bool = True) -> None:
        """Leave a rater's attempt out of the results, or count it again. Its votes stay, and are still exported."""
        with self._database() as database:
            database.execute("UPDATE raters SET excluded = ? WHERE id = ?", (excluded, self._turn(database, code)[0]))

    def _turn(self, database: sqlite3.Connection, code: str, *, back: bool = False) -> tuple[int, Turn]:
        code = "".join(filter(str.isalnum, code)).upper()
        found = database.execute("SELECT id, name FROM raters WHERE code = ?", (code,)).fetchone()
        if not found:
            raise UserError("No rater has this code.")
        rater, name = found
        (done,) = database.execute("SELECT count(DISTINCT image) FROM votes WHERE rater = ?", (rater,)).fetchone()
        position, order = max(0, done - back), seeded_rng(self.id, code).permutation(len(self.items))
        image = self.root / "images" / self.items[order[position]].image if position < len(order) else None
        return rater, Turn(name, position, image, _answers(database, rater, position))

    def raters(self) -> pd.DataFrame:
        """Tabulate each attempt by its id: who made it, their code, the images `done`, and its `status`."""
        with self._database() as database:
            return self._raters(database)

    def _raters(self, database: sqlite3.Connection) -> pd.DataFrame:
        raters = pd.read_sql(
            "SELECT raters.*, count(DISTINCT image) AS done, max(time) AS last_vote "
            "FROM raters LEFT JOIN votes ON rater = id GROUP BY id ORDER BY id",
            database,
            index_col="id",
        )
        raters["excluded"], raters["finished"] = raters["excluded"] == 1, raters["done"] == len(self.items)
        statuses = {"excluded": raters["excluded"], "finished": raters["finished"], "under way": raters["done"] > 0}
        status = np.select(list(statuses.values()), list(statuses), "not started")
        return raters.assign(rater=_numbered(raters["name"]), status=status)

    def votes(self) -> pd.DataFrame:
        """Tabulate the votes, with the answer key joined on. A vote that was changed has a `first_answer`."""
        with self._database() as database:
            raters = self._raters(database)
            votes = pd.read_sql(
                "SELECT *, (SELECT answer FROM replaced_votes AS old WHERE (old.rater, old.image, old.question) = "
                "(votes.rater, votes.image, votes.question) ORDER BY old.rowid) AS first_answer "
                "FROM votes ORDER BY rater, position, question DESC",
                database,
            )
        votes = votes.rename(columns={"rater": "id"}).join(raters, on="id").merge(pd.DataFrame(self.items), on="image")
        first = ["rater", "image", "truth", "question", "answer", "model", "label", "seconds", "position", "time"]
        return votes[[*first, "specialization", "years", "finished", "first_answer", "excluded"]]


def _answers(database: sqlite3.Connection, rater: int, position: int) -> dict[str, str]:
    return dict(
        database.execute("SELECT question, answer FROM votes WHERE rater = ? AND position = ?", (rater, position))
    )


def _numbered(names: Iterable[str]) -> list[str]:
    """Tell raters of one name apart: Li, Li (2)."""
    labels: dict[str, None] = {}
    for name in names:
        label, copy = name, 1
        while label in labels:
            label = f"{name} ({(copy := copy + 1)})"
        labels[label] = None
    return list(labels)

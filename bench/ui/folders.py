"""Which runs the app offers, and the masthead that chooses among them. They are looked up anew for every action."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.data.prepared.dataset import SYNTHETIC_NOTE
from bench.errors import UserError
from bench.results import published
from bench.runfolder import Run, is_run, local_runs
from bench.ui import look
from bench.ui.panel import Form


@dataclass(frozen=True)
class Folders:
    named: Path | None = None  # on the command line

    def offered(self) -> list[Path]:
        """List the named folder or, without one, the local runs from the latest, and then the published tables."""
        return [self.named] if self.named else [*(run.root for run in local_runs()), *published()]

    def is_published(self, folder: Path) -> bool:
        return not self.named and folder in published()

    def chosen(self, form: Form) -> Path:
        offered = self.offered()
        name = form.text("run", str(offered[0]))
        if not (folder := next((x for x in offered if str(x) == name and x.exists()), None)):
            raise UserError(f"{name} has been moved or deleted.")
        return folder

    def run(self, form: Form) -> Run | None:
        """Open the chosen run, if there is one, for a tab that can do without."""
        with suppress(UserError):
            return Run.open(self.chosen(form))
        return None

    def masthead(self, form: Form) -> str:
        offered = {str(folder): folder for folder in self.offered()}
        folder = offered.get(form.text("run")) or next(iter(offered.values()))
        names = {key: x.resolve().name + " (published)" * self.is_published(x) for key, x in offered.items()}
        if self.is_published(next(iter(offered.values()))):  # the first is unnamed, so that a new run takes its place
            names = {key if number else "": name for number, (key, name) in enumerate(names.items())}
        note = SYNTHETIC_NOTE if is_run(folder) and Run.open(folder).synthetic else ""
        return look.render("masthead.html", runs=names, chosen=str(folder), version=version(folder), note=note)


def version(folder: Path) -> str:
    """Return text that changes whenever the folder's tables do."""
    return f"{folder} {max((file.stat().st_mtime_ns for file in folder.glob('[!.]*.csv')), default=0)}"

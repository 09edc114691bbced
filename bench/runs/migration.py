"""Brings a run up to the current protocol, when it is continued."""

from dataclasses import replace

from bench.console import say
from bench.runfolder import PROTOCOL, Run

# Under protocol 1 the leaderboard made its diseased images in a way of its own.
_OUTDATED = [
    "probes/pastes.csv",
    "probes/pastes",
    "probes/paste-masks",
    "probes/raw-pastes",
    "references",
    "translation.csv",
    "diversity.csv",
    *(f"*/*/seed-*/{name}" for name in ("translations", "scores/translation.*", "scores/symptoms.csv")),
]


def migrate(run: Run) -> Run:
    """Move what the old protocol made differently to a folder of its own. Weights and all else stay in place."""
    if run.settings.protocol != 1:
        return run
    archive = run.root / f"protocol-{run.settings.protocol}"
    say(f"This run's diseased images were made under an older protocol. They move to {archive}, and are made anew.")
    for path in [path for pattern in _OUTDATED for path in run.root.glob(pattern)]:
        (target := archive / path.relative_to(run.root)).parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    return replace(run, settings=replace(run.settings, protocol=PROTOCOL)).save()

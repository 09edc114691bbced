"""What a command says of its data before it starts."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence

from bench.console import say
from bench.data.prepared.dataset import AUTO_MASKS, Leaf, PreparedSet, one_per_photo


def describe(data: PreparedSet, leaves: Sequence[Leaf] | None = None) -> None:
    """Print what was found, and each file that was set aside. `leaves` are the set's, if they were split anew."""
    size, leaves = ("" if leaves else f", at {data.size} px"), leaves or data.leaves()
    photos = one_per_photo(leaves)
    say(f"{len(photos)} photos with {len(leaves)} leaves{size}", "bold")
    for label in data.labels:
        splits = Counter(photo.split for photo in photos if photo.label == label)
        say(f"  {label}: {splits.total()} ({', '.join(f'{splits[x]} {x}' for x in ('train', 'val', 'test'))})")
    say("  Masks: " + ", ".join(f"{count} from {origin}" for origin, count in data.summary["masks"].items()))
    if groups := [count for count in Counter(photo.group for photo in photos).values() if count > 1]:
        say(f"  Near-duplicates: {sum(groups)} photos in {len(groups)} groups, each kept in one split")
    if len(data.manifest):
        lost = ", ".join(f"{count} {reason}" for reason, count in data.summary.get("lost", {}).items())
        say(f"  Composites: {len(data.manifest)}" + (f"; rejected with every reference: {lost}" if lost else ""))
    for note in data.summary.get("notes", ()):
        say(f"  {note}", "yellow")
    for name, reason in data.summary["set_aside"].items():
        say(f"  Set aside {name}: {reason}", "yellow")
    folder = shlex.quote(os.path.normpath(data.root / (data.masks or AUTO_MASKS)))
    if any("doubtful" in reason for reason in data.summary["set_aside"].values()):
        say(f"  Review doubtful masks with: python -m bench app --masks {folder}")
    if not data.masks and (data.root / AUTO_MASKS).exists():
        say(f"  Other commands reuse these masks, and your review of them, if you add: --masks {folder}")

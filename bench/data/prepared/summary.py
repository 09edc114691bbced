"""What a command says of its data before it starts."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from bench.console import say
from bench.data.prepared.dataset import AUTO_MASKS, RECORD, Leaf, PreparedSet, one_per_photo
from bench.data.prepared.earlier import is_earlier

NAMED = 100  # photos that were set aside for one reason


def describe(data: PreparedSet, leaves: Sequence[Leaf] | None = None, *, temporary: bool = False) -> None:
    """Print what was found, and each file that was set aside. `leaves` are the set's, if they were split anew."""
    size, leaves = ("" if leaves else f", at {data.size} px"), leaves or data.leaves()
    photos = one_per_photo(leaves)
    say(f"{len(photos)} photos with {len(leaves)} leaves{size}", "bold")
    for label in data.labels:
        splits = Counter(x.split for x in one_per_photo(leaf for leaf in leaves if leaf.label == label))
        say(f"  {label}: {splits.total()} ({', '.join(f'{splits[x]} {x}' for x in ('train', 'val', 'test'))})")
    for line in _origins(data):
        say(f"  {line}")
    if groups := [count for count in Counter(photo.group for photo in photos).values() if count > 1]:
        say(f"  Near-duplicates: {sum(groups)} photos in {len(groups)} groups, each kept in one split")
    if len(data.manifest):
        lost = ", ".join(f"{count} {reason}" for reason, count in data.summary.get("lost", {}).items())
        say(f"  Composites: {len(data.manifest)}" + (f"; rejected with every reference: {lost}" if lost else ""))
    for note in *data.summary.get("notes", ()), *set_aside_lines(data.summary["set_aside"]):
        say(f"  {note}", "yellow")
    if temporary and not data.masks:  # its automatic masks will be gone
        return
    folder = shlex.quote(os.path.normpath(data.root / (data.masks or AUTO_MASKS)))
    if any("doubtful" in reason for reason in data.summary["set_aside"].values()):
        say(f"  Review doubtful masks with: python -m bench app --masks {folder}")
    if not data.masks and (data.root / AUTO_MASKS).exists():
        say(f"  Other commands reuse these masks, and your review of them, if you add: --masks {folder}")


def set_aside_lines(set_aside: Mapping[str, str]) -> list[str]:
    """Say each reason once, with the photos that it concerns."""
    by_reason, lines = defaultdict(list), []
    for name, reason in set_aside.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        more = f", and {len(names) - NAMED} more that {RECORD} lists" * (len(names) > NAMED)
        if len(names) == 1:
            lines.append(f"Set aside {names[0]}: {reason}")
        else:
            lines.append(f"Set aside {len(names)} photos ({reason.rstrip('.')}): {', '.join(names[:NAMED])}{more}")
    return lines


def _origins(data: PreparedSet) -> list[str]:
    """Name the layout, and where the classes, the masks and the split came from."""
    summary = data.summary
    masks = "Masks: " + ", ".join(f"{count} from {origin}" for origin, count in summary["masks"].items())
    if is_earlier(data):
        return [masks, "An earlier release made this set. It keeps its own photos, classes and split."]
    classes, split, boxes = summary["classes_from"], summary["split_from"], summary.get("from_boxes")
    return [
        f"Layout: {summary['layout']}",
        f"Classes: from {classes}" if classes else "Classes: no folder, table or annotation names any",
        masks + f" ({boxes} prompted by your boxes)" * bool(boxes),
        f"Split: from {split}; any that is missing there is sampled" if split else "Split: sampled by class",
    ]

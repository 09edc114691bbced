"""The Generate tab's uploaded photos, each with its own mask and a check that it shows what it is meant to."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from bench.console import track
from bench.data.files.images import fit, write_image
from bench.data.files.masks import read_mask
from bench.data.specimen import Specimen
from bench.errors import UserError, listing
from bench.ui import look
from bench.ui.failures import explain
from bench.ui.files import MAX_UPLOAD_MB, cached, new_path
from bench.ui.panel import Form

DONOR, HOST = "diseased", "healthy"  # an upload's role, which is also the diagnosis that it needs
PREVIEW_SIDE = 320


@dataclass(frozen=True)
class Check:
    preview: np.ndarray | None  # the photo, with its mask outlined
    problem: str = ""
    may_overrule: bool = False  # the problem is the diagnosis, which can be wrong


@dataclass(frozen=True)
class Upload:
    role: str
    photo: str
    mask: str = ""  # the user's own mask or annotation
    overruled: bool = False

    @property
    def name(self) -> str:
        return Path(self.photo).name

    @property
    def json(self) -> str:
        return json.dumps(asdict(self))

    def read(self) -> Specimen:
        return _specimen(self.photo, self.mask)

    def check(self) -> Check:
        found = _check(self.role, self.photo, self.mask)
        return Check(found.preview) if self.overruled and found.may_overrule else found


def uploads_after(form: Form) -> list[Upload]:
    """Apply the form's action to its uploads. Its argument is a role to add to, or one upload as JSON."""
    uploads, files = [Upload(**json.loads(text)) for text in form.all("leaf")], form.all("upload")
    match form.action:
        case "add":
            known = {(x.role, x.photo) for x in uploads}
            uploads += [Upload(form.argument, file) for file in files if (form.argument, file) not in known]
        case "add_masks":
            uploads = _paired(uploads, form.argument, files)
        case "remove":
            uploads = [x for x in uploads if x.json != form.argument]
        case "set_mask" if files:
            uploads = [replace(x, mask=files[0], overruled=False) if x.json == form.argument else x for x in uploads]
        case "overrule":
            uploads = [replace(x, overruled=True) if x.json == form.argument else x for x in uploads]
    for upload in track(uploads, "Finding the leaves", len(uploads)):
        upload.check()
    return uploads


def refused_files(form: Form) -> str:
    names = form.all("refused")
    return listing(f"These could not be uploaded. Is one over {MAX_UPLOAD_MB} MB?", names) if names else ""


def _paired(uploads: list[Upload], role: str, masks: Iterable[str]) -> list[Upload]:
    """Give each mask to the one photo of this role that has its name."""
    uploads = uploads.copy()
    for mask in map(Path, masks):
        stems = mask.stem.casefold(), mask.stem.casefold().removesuffix("_mask")
        own = [n for n, x in enumerate(uploads) if x.role == role and Path(x.photo).stem.casefold() in stems]
        if len(own) != 1:
            raise UserError(f"{mask.name} is named like {len(own)} of these photos. Add it under its own photo.")
        uploads[own[0]] = replace(uploads[own[0]], mask=str(mask), overruled=False)
    return uploads


@lru_cache(maxsize=16)
def _specimen(photo: str, mask: str) -> Specimen:
    if mask:
        return replace(Specimen.open(cached(photo), cached(mask)), source=Path(photo).name)
    return Specimen(cached(photo), read_mask(_automatic_mask(photo)), Path(photo).name)


@cache
def _automatic_mask(photo: str) -> Path:
    write_image(file := new_path("mask.png"), Specimen.open(cached(photo)).mask)
    return file


@lru_cache(maxsize=512)
def _check(role: str, photo: str, mask: str) -> Check:
    from bench.device import pick_device
    from bench.synthesis.diagnosis import NO_LEAF, diagnose

    try:
        leaf = _specimen(photo, mask)
    except UserError as error:
        problem = explain(error)
        for path in map(Path, filter(None, (photo, mask))):  # the user knows an upload by its own name
            problem = problem.replace(str(path.resolve()), path.name)
        return Check(None, problem)
    preview = look.marked(fit(leaf.photo, PREVIEW_SIDE), [leaf.mask])
    if (found := diagnose(leaf, pick_device())) == role or (role == DONOR and leaf.lesion_mask is not None):
        return Check(preview)
    problem = "What the mask holds does not look like a leaf" if found == NO_LEAF else f"This leaf looks {found}"
    return Check(preview, f"{problem}, so images made from it would carry a wrong label.", may_overrule=True)

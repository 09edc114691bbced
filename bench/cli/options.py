"""Options that several commands share, and the parsing of lists."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from bench.errors import UserError

DEFAULT_FID_NETWORK = "timm/inception_v3.tv_in1k"
SOURCE_HELP = "A folder of photos, a prepared or iHarmony4 set, or hf://datasets/OWNER/NAME."
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps (untested). Default: CUDA if there is one.")]
Limit = Annotated[int | None, Option(min=2, help="Use at most this many photos of each class.")]
Masks = Annotated[Path | None, Option(help="A further folder of masks, such as `segment` writes.")]
Healthy = Annotated[
    list[str] | None, Option(help="A healthy class, or DISEASE=CLASS for one disease. May be given more than once.")
]
Layout = Annotated[
    str | None, Option(help="How to read the data, where more than one way fits: coco, yolo, folders, and so on.")
]
FidNetwork = Annotated[str, Option(help="Or inception-2015, or a file with its weights.")]
Model = Annotated[str, Option(help="A model's folder, hub id, name, or class (mine.py:MyMethod).")]
OwnMethod = Annotated[str | None, Option(help="The class of a --model that is your own: mine.py:MyMethod.")]
OwnMethods = Annotated[list[str] | None, Option("--method", help="The class of a model of your own: mine.py:MyMethod.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing files, but never an input or a stored study.")]
RunFolder = Annotated[Path | None, Option(help="The run's folder. Default: results/local/<data's name>.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def listed(text: str) -> list[str]:
    """Split at commas, semicolons and spaces, but keep the spaces in the path of a class."""
    parts = [part.strip() for part in re.split(r"[,;]", text)]
    return [word for part in parts for word in ([part] if ".py:" in part else part.split())]


def numbers(text: str, option: str) -> list[int]:
    if not all(word.isdecimal() for word in listed(text)):
        raise UserError(f"{option} takes whole numbers, as in 1,2,3, and got {text!r}.")
    return [int(word) for word in listed(text)]


def named_paths(items: list[str]) -> dict[str, str]:
    if wrong := [item for item in items if "=" not in item]:
        raise UserError(f"--weights takes NAME=PATH or NAME=OWNER/REPO, and got {wrong[0]!r}.")
    return {name.strip(): path for name, _, path in (item.partition("=") for item in items)}


def named_folders(items: list[str]) -> dict[str, Path]:
    """Read each item as NAME=FOLDER, or as a folder that lends its own name."""
    folders: dict[str, Path] = {}
    for item in items:
        is_named = "=" in item and not Path(item).is_dir()
        name, folder = item.split("=", 1) if is_named else (Path(item).resolve().name, item)
        if name.strip() in folders:
            raise UserError(f"Two folders of images are named {name!r}. Name each, as in --images NAME=FOLDER.")
        folders[name.strip()] = Path(folder).expanduser()
    return folders

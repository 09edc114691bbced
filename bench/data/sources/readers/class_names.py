"""The files that give names to class numbers."""

import re
from contextlib import suppress
from typing import Any

import yaml

from bench.data.sources.layout import SourceFile
from bench.data.sources.readers.reading import SMALL, Folder, Reading
from bench.errors import UserError

_LISTS = {"classes", "labels", "names", "class_names", "classnames", "label_list", "categories", "predefined_classes"}


def read_text(file: SourceFile) -> str:
    return file.path.read_text(encoding="utf-8-sig", errors="replace")


def is_name_list(file: SourceFile) -> bool:
    is_named_so = file.path.stem.lower().lstrip("_") in _LISTS
    return file.suffix in (".names", ".labels") or (file.suffix == ".txt" and is_named_so)


def is_mask_legend(file: SourceFile) -> bool:
    """Match Roboflow's table of the levels in its masks."""
    return file.path.name == "_classes.csv" and read_text(file).startswith("Pixel Value")


def yaml_configs(folder: Folder) -> dict[SourceFile, dict[str, Any]]:
    """Parse the YAML files, of any name, that list class `names`."""
    configs = {}
    for file in folder.with_suffix(".yaml", ".yml"):
        if file.path.stat().st_size <= SMALL and re.search(r"""(?m)(^|[{,])\s*["']?names["']?\s*:""", read_text(file)):
            try:
                content = yaml.safe_load(read_text(file))
            except (yaml.YAMLError, ValueError, RecursionError) as error:
                if file.path.stem in ("data", "dataset"):
                    raise UserError(f"{file.path} is not valid YAML: {error}") from error
                continue
            if isinstance(content, dict) and _numbered(content.get("names")):
                # Class names are text, whatever else YAML would make of `no` or `010`.
                configs[file] = content | {"names": yaml.load(read_text(file), yaml.BaseLoader)["names"]}
    return configs


class ClassNames:
    """Finds the names for a file's class numbers: in a YAML file, a list such as `classes.txt`, or a JSON map."""

    def __init__(self, folder: Folder, reading: Reading) -> None:
        self.reading, self.configs = reading, yaml_configs(folder)
        found = {file: _numbered(config["names"]) for file, config in self.configs.items()}
        found |= {file: _listed(file) for file in filter(is_name_list, folder.files)}
        found |= {x: _numbered(y) for x, y in folder.json.items() if re.search("(?i)label|class|categ", x.path.stem)}
        self.found = {file: names for file, names in found.items() if names}
        self._nearest: dict[str, dict[int, str]] = {}

    def of(self, file: SourceFile) -> dict[int, str]:
        """Return the names from the file whose folder is nearest, and note where they came from."""
        if self.found and file.folder not in self._nearest:
            shared = {x: len(set(x.path.parents) & set(file.path.parents)) for x in self.found}
            first, *rivals = (x for x in self.found if shared[x] == max(shared.values()))
            self._nearest[file.folder] = self.found[first]
            self.reading.classes_from.add(first.name)
            self.reading.used |= {first, *rivals}
            for rival in (x for x in rivals if self.found[x] != self.found[first]):
                note = f"{rival.name} lists other classes than {first.name}, which is the one used."
                self.reading.notes += [note] * (note not in self.reading.notes)
        return self._nearest.get(file.folder, {})


def _listed(file: SourceFile) -> dict[int, str]:
    """Read a name a line, with or without its number. Labelme's lists begin with `__ignore__`, which is -1."""
    lines = [x.strip() for x in read_text(file).splitlines() if x.strip() not in ("", "__ignore__")]
    numbered = [match for line in lines if (match := re.fullmatch(r"(\d+)[\s:,]+(.+)", line))]
    return {int(x[1]): x[2] for x in numbered} if len(numbered) == len(lines) else dict(enumerate(lines))


def _numbered(content: Any) -> dict[int, str]:
    """Read a list of names, a map from numbers to names, or one from names to numbers."""
    pairs = list(
        content.items() if isinstance(content, dict) else enumerate(content if isinstance(content, list) else [])
    )
    if all(isinstance(value, str | int | float) for _, value in pairs):
        for ordered in pairs, [(value, key) for key, value in pairs]:
            with suppress(ValueError, TypeError, OverflowError):
                return {int(number): str(name) for number, name in ordered}
    return {}

"""Which photo a mask, an annotation or a row of a table is about."""

import re
from collections import defaultdict
from urllib.parse import unquote

from bench.data.files.images import SUFFIXES
from bench.data.sources.layout import SourceFile
from bench.errors import UserError
from bench.names import normalise_name, printable

_MASK_MARK = re.compile(r"(?i)[_.-](final_masked|masked|mask|seg|segmentation|gt|label|pseudo|cutout)$|^mask[_-]")
_UPLOAD_PREFIX = re.compile(r"^([0-9a-f]{4,}-)*[0-9a-f]{4,}(-|__?)")  # Label Studio's, and that of many a server


def bare_stem(file: SourceFile) -> str:
    """Return the stem without what marks a mask or one of EISeg's previews."""
    return _MASK_MARK.sub("", file.path.stem, count=1)


def _key(name: str) -> str:
    return normalise_name(printable(name)).casefold()


class PhotoIndex:
    def __init__(self, photos: list[SourceFile]) -> None:
        self.photos, self._by_name = photos, defaultdict[str, list[SourceFile]](list)
        self.labels = {photo.label for photo in photos}
        self._by_number = defaultdict[str, list[SourceFile]](list)  # a spreadsheet turns 007 into 7
        for photo in photos:
            for name in photo.path.stem, photo.path.name:  # x.png or x.jpg.png
                self._by_name[_key(name)].append(photo)
            if photo.path.stem.isdecimal():
                self._by_number[photo.path.stem.lstrip("0")].append(photo)

    def in_place(self, file: SourceFile, stem: str) -> list[SourceFile]:
        """Find the photos of this stem that have the file's class and split."""
        found = self._by_name.get(_key(stem), [])
        return [x for x in found if (x.split, x.label.casefold()) == (file.split, file.label.casefold())]

    def beside(self, file: SourceFile) -> list[SourceFile]:
        """Find photos by the file's own name: in the matching folder, or anywhere if it has no class or split."""
        stems = file.path.stem, bare_stem(file)
        found = self.in_place(file, stems[0]) or self.in_place(file, stems[1])
        return _nearest(found, file) or [
            photo
            for photo in self._by_name.get(_key(stems[0])) or self._by_name.get(_key(stems[1]), [])
            if (file.split == photo.split or None in (file.split, photo.split))
            and file.label.casefold() in ("", photo.label.casefold())
        ]

    def named(self, name: str, file: SourceFile, hint: str = "") -> list[SourceFile]:
        """Find photos by the path or URL that `file` gives. Among namesakes, the folders in it and `hint` decide."""
        for spelling in name, unquote(name.partition("?")[0]):
            *folders, last = _key(spelling).replace("\\", "/").split("/")
            stem, dot, suffix = last.rpartition(".")
            stem = stem if dot + suffix in SUFFIXES else last
            for key in last, stem, _UPLOAD_PREFIX.sub("", stem):
                if found := self._by_name.get(key):
                    return _nearest(found, file, *folders, _key(hint))
        number = re.fullmatch(r"(?=\d)0*(\d*)(\.0)?", name.strip())
        return self._by_number.get(number[1], []) if number else []

    def photo_of(self, file: SourceFile, name: str | None = None, *, alone: bool = True) -> SourceFile | None:
        """Find an annotation's photo. If it is `alone` in its file, the file's name counts before the `name` in it."""
        photos = self.beside(file) if alone else []
        if name and len(photos) != 1:
            photos = self.named(name, file) or photos
        if alone and not photos and not file.is_picture and file.label not in self.labels:  # as in `xmls/`
            photos = [x for x in self.named(file.path.stem, file) if file.split in (None, x.split)]
        if len(photos) > 1:
            raise UserError(
                f"{file.path} could be about {photos[0].name} or {photos[1].name}. Put it in a folder "
                "named as its photo's, and name it after the whole file name, as in x.jpg.png."
            )
        return photos[0] if photos else None


def _nearest(photos: list[SourceFile], file: SourceFile, *folders: str) -> list[SourceFile]:
    """Keep the photos that share the most folders with the file or with `folders`, and then its split."""
    if len(photos) < 2:
        return photos
    hints = {*folders, file.subset, *_key(file.folder).split("/")}
    scores = [(len(hints.intersection(_key(x.folder).split("/"))), x.split == file.named_split) for x in photos]
    return [photo for photo, score in zip(photos, scores, strict=True) if score == max(scores)]

"""`harmonize`: one image or a folder of them, at their own size."""

from pathlib import Path

from bench.data.images import read_photo, write_image
from bench.data.sources import Photo, read_source
from bench.device import keep_freed_memory, threads_as_workers
from bench.errors import UserError
from bench.generation.choice import DEFAULT, harmonizer
from bench.parallel import in_parallel


def harmonize(
    image: str | Path, mask: str | Path, out: str | Path, *, model: str | Path = DEFAULT, device: str | None = None
) -> list[Path]:
    """Fit each masked leaf to its background, and return the files written.

    Folders are paired by name, and their results keep their names. All that can be done is done before any
    file that could not be is reported.
    """
    image, mask, out = Path(image), Path(mask), Path(out)
    predictor = harmonizer(model, device)
    keep_freed_memory()
    tasks = _pair_folders(image, mask, out) if image.is_dir() else [_pair_files(image, mask, out)]
    inputs = {x.resolve() for photo, _ in tasks for x in (photo.path, photo.annotation and photo.annotation.file) if x}
    if clash := next((target for _, target in tasks if target.resolve() in inputs), None):
        raise UserError(f"The result would overwrite the input {clash}. Name another --out.")

    def work(task: tuple[Photo, Path]) -> str | None:
        photo, target = task
        try:
            if photo.annotation is None:
                raise UserError(f"{photo.path} has no mask in {mask}.")
            pixels = read_photo(photo.path)
            for leaf in photo.leaves():
                pixels = predictor(pixels, leaf)
            write_image(target, pixels)
        except UserError as error:
            return str(error)
        return None

    with threads_as_workers():
        problems = [problem for problem in in_parallel(work, tasks, "Harmonizing") if problem]
    if problems:
        done = [f"The other {len(tasks) - len(problems)} are in {out}."] if len(problems) < len(tasks) else []
        raise UserError("\n".join(problems + done))
    return [target for _, target in tasks]


def _pair_files(image: Path, mask: Path, out: Path) -> tuple[Photo, Path]:
    return Photo.with_mask(image, mask), out / image.name if out.is_dir() else out


def _pair_folders(images: Path, masks: Path, out: Path) -> list[tuple[Photo, Path]]:
    if out.is_file():
        raise UserError(f"{out} is a file. For a folder of images, name a folder.")
    photos, results = read_source(images, [masks]).photos, out.resolve()
    if images.resolve() in results.parents:  # earlier results, lying among the inputs
        photos = [photo for photo in photos if results not in photo.path.resolve().parents]
    return [(photo, out / photo.name) for photo in photos]

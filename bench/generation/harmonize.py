"""`harmonize`: one image or a folder of them, at their own size."""

from pathlib import Path

from bench.console import say
from bench.data.files.images import read_photo, write_image
from bench.data.sources.folders import read_source
from bench.data.sources.photo import Photo
from bench.device import threads_as_workers
from bench.errors import UserError
from bench.generation.choice import DEFAULT, ModelSpec, choose_harmonizer
from bench.outputs import OutputFiles, source_id
from bench.parallel import in_parallel
from bench.registry import MethodSpec


def harmonize(
    image: str | Path,
    mask: str | Path,
    out: str | Path,
    *,
    model: ModelSpec = DEFAULT,
    method: MethodSpec | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Fit each masked leaf to its background, and return the files written.

    Folders are paired by name, and their results keep their names. All that can be done is done before any
    file that could not be is reported.
    """
    if not all(isinstance(path, str | Path) for path in (image, mask)):
        raise UserError("harmonize takes paths. For PIL images and arrays, call bench.harmonizer()(image, mask).")
    image, mask, out = Path(image), Path(mask), Path(out)
    chosen = choose_harmonizer(model, device, method)
    if image.is_dir():
        folder, photos = out, {out / x.name: x for x in read_source(image, [mask], by_name=True).photos}
    else:
        target = out / image.name if out.is_dir() else out
        folder, photos = target.parent, {target: Photo.with_mask(image, mask)}
    sources = {target: source_id(photo.path) for target, photo in photos.items()}
    outputs = OutputFiles(folder, overwrite=overwrite)
    outputs.check(
        sources, [x for photo in photos.values() for x in (photo.path, photo.annotation and photo.annotation.file) if x]
    )
    say(chosen.describe())

    def work(target: Path) -> str | None:
        photo = photos[target]
        try:
            if photo.annotation is None:
                raise UserError(f"{photo.path} has no mask in {mask}" + f": {photo.set_aside}" * bool(photo.set_aside))
            pixels = read_photo(photo.path)
            for leaf in photo.leaves():
                pixels = chosen.predictor(pixels, leaf)
            write_image(target, pixels)
            outputs.record(target, sources[target])
        except UserError as error:
            return str(error)
        return None

    with threads_as_workers():
        problems = [problem for problem in in_parallel(work, list(photos), "Harmonizing") if problem]
    if problems:
        done = [f"The other {len(photos) - len(problems)} are in {out}."] if len(problems) < len(photos) else []
        raise UserError("\n".join(problems + done))
    return list(photos)

"""Which plots a report has."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from bench.report.collect import Collection
from bench.report.columns import LAYOUTS
from bench.report.plots import bars, embeddings, loss_curves, quality_against_latency
from bench.tables import read_csv


def figures(collection: Collection) -> Iterator[tuple[str, Figure]]:
    """Yield each plot, under a name that starts with its table's."""
    panels = {
        "harmonization": ("fmse", "lpips", "relit", "symptoms"),
        "ablation": ("fmse", "mse_raw", "lpips", "fid"),
        "translation": ("kid", "fid", "called_diseased", "ssim"),
        "efficiency": ("params", "gflops", "latency_ms", "memory_mb"),
    }
    for name, keys in panels.items():
        table = collection.tables[name].dropna(subset=keys[0])
        shown = {column.key: column for column in LAYOUTS[name].shown(table)}
        if table.empty:
            continue
        yield name, bars(table, [shown[key] for key in keys if key in shown])
        if name in ("harmonization", "translation"):
            timed = table.dropna(subset="trained_latency_ms")
            if len(timed) > 1:
                yield f"{name}-latency", quality_against_latency(timed, shown[keys[0]])
    for name, models in collection.models.items():
        trained = [m for m in models if m.scored and (name != "translation" or m.scored[0].track == name)]
        files = {model.name: model.scored[0].folder / "losses.csv" for model in trained}
        if curves := {model: read_csv(file) for model, file in files.items() if file.exists()}:
            yield f"{name}-losses", loss_curves(curves)
    spreads = {m.name: found[0] for m in collection.models["translation"] if (found := m.overall("diversity"))}
    for number, label in enumerate(collection.tables["diversity"]["label"].unique(), 1):
        points = {model: spread[label]["points"] for model, spread in spreads.items() if label in spread}
        yield f"diversity-{number}", embeddings(points, label)

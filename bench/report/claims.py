"""The study's claims, each put to a run's scores as a paired test of one model against a rival."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bench.metrics.intervals import difference
from bench.report.columns import FMSE, KID, RAW_MSE, Column
from bench.report.marks import NO_BETTER
from bench.report.rows import beats_doing_nothing
from bench.report.scores import ModelScores

FULL_MODEL = "improved-dovenet"  # the study's method, of which the ablations are parts

# The model that the study expects to have the lower error, and its rival.
ABLATION_CLAIMS = {
    "SE beats no attention": ("unet-se", "unet"),
    "SE beats DoveNet’s gates": ("unet-se", "unet-gate"),
    "SE beats ECA": ("unet-se", "unet-eca"),
    "The global discriminator helps": ("unet-se-global", "unet-se"),
    "The verification discriminator helps": ("unet-se-verify", "unet-se"),
    "Both discriminators help": (FULL_MODEL, "unet-se"),
}
TRANSLATION_CLAIM = "Harmonization beats GANs"


def claims_table(ablations: list[ModelScores], translators: list[ModelScores]) -> pd.DataFrame:
    """Test every claim whose models ran."""
    by_name, rows = {model.name: model for model in ablations}, list[dict[str, Any]]()
    for column in FMSE, RAW_MSE:
        for claim, (name, rival) in ABLATION_CLAIMS.items():
            if name in by_name and rival in by_name:
                rows += _tested(claim, by_name[name], by_name[rival], column, ablations)
    gans = [x for x in translators if x.entries[0].track == "translation" and x.facts()["images_seen"] > 0]
    kids = [(kid.value, gan) for gan in gans if (kid := gan.estimate(KID.key))]
    for model in translators:
        if model.name == FULL_MODEL and kids:
            rows += _tested(TRANSLATION_CLAIM, model, min(kids, key=lambda pair: pair[0])[1], KID, translators)
    return pd.DataFrame(rows)


def _tested(
    claim: str, model: ModelScores, rival: ModelScores, column: Column, table: list[ModelScores]
) -> Iterator[dict[str, Any]]:
    """Yield the claim's row, if both models have this score. It is in the unit of the column's heading."""
    own, other = model.estimate(column.key), rival.estimate(column.key)
    if own and other:
        found = difference(own, other)
        figures = {"score": own.value, "rival_score": other.value, "difference": found.value}
        figures |= {"difference_low": found.low, "difference_high": found.high}
        obstacles = {
            "one seed cannot show the variance over seeds": min(len(own.seeds), len(other.seeds)) < 2,
            "far short of the recipe": model.short_of_recipe or rival.short_of_recipe,
            f"one of the two {NO_BETTER}": not all(beats_doing_nothing(x, table) for x in (model, rival)),
        }
        notes = [note for note, applies in obstacles.items() if applies]
        verdict = "holds" if found.high < 0 else "fails" if found.low > 0 else "undecided"
        yield {
            "claim": claim,
            "metric": column.heading,
            "verdict": "undecided" if notes else verdict,
            "model": model.name,
            "rival": rival.name,
            **{key: value * column.scale for key, value in figures.items()},
            "p_value": found.p,
            "budget": model.scored[0].budget,
            "note": "; ".join(notes),
        }

"""Every column of every table: its heading, its format, its best value and what it means."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bench.metrics.networks import FEATURE_SPACES, FeatureSpace

LOWEST, HIGHEST = -math.inf, math.inf


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    format: str = ""  # of a number; empty for text
    best: float | None = None  # LOWEST, HIGHEST or a goal; None if no value is better than another
    scale: float = 1.0
    meaning: str = field(default="", kw_only=True)  # one plain sentence

    @property
    def arrow(self) -> str:
        if self.best is None:
            return ""
        goal = f"→{self.best:.0%}" if self.format.endswith("%") else f"→{self.best:g}"
        return {LOWEST: "↓", HIGHEST: "↑"}.get(self.best, goal)

    @property
    def title(self) -> str:
        return f"{self.heading} {self.arrow}".strip()

    def badness(self, value: Any) -> float:
        """Return a key that sorts the best value first. It is NaN for an empty cell, or if no value is best."""
        if self.best is None or pd.isna(value):
            return math.nan
        return {LOWEST: value, HIGHEST: -value}.get(self.best, abs(value - self.best))

    def text(self, value: Any) -> str:
        if pd.isna(value):
            return "–" if self.format else ""
        return format(value * self.scale, self.format) if self.format else str(value)

    def spread(self, row: pd.Series) -> str:
        """Format the 95% interval and, over several seeds, the standard deviation."""
        low, high, deviation = (row.get(f"{self.key}_{part}") for part in ("low", "high", "std"))
        parts = [f"[{self.text(low)}, {self.text(high)}]"] if pd.notna(low) else []
        return " ".join(parts + ([f"±{self.text(deviation)}"] if pd.notna(deviation) else []))


@dataclass(frozen=True)
class Layout:
    title: str
    caption: str  # `{disease}` stands for the table's target classes
    columns: tuple[Column, ...]
    groups: tuple[str, ...] = ()  # rows are compared only if they agree in these columns

    def shown(self, table: pd.DataFrame) -> list[Column]:
        """List the columns that hold any value. The budget is shown only where the rows differ in it."""
        present = (column for column in self.columns if column.key in table)
        return [c for c in present if table[c.key].replace("", None).nunique() > (c is BUDGET)]

    def caption_of(self, table: pd.DataFrame) -> str:
        diseases = table["target_class"].dropna().unique() if "target_class" in table else []
        return self.caption.replace("{disease}", ", ".join(map(str, diseases)) or "the disease")

    def only(self, *keys: str) -> tuple[Column, ...]:
        by_key = {column.key: column for column in self.columns}
        return tuple(by_key[key] for key in keys)


MODEL = Column("model", "Model", meaning="The method, or a reference row.")
N = Column("n", "n", ",.0f", meaning="The number of test images behind the row.")
NOTE = Column("note", "Note", meaning="What to bear in mind about the row.")
CLASS = Column("label", "Class", meaning="The class that the row is about.")

FMSE = Column("fmse", "fMSE", ".0f", LOWEST, meaning="The mean squared error inside the leaf, on the 0–255 scale.")
MSE = Column("mse", "MSE", ".1f", LOWEST, meaning="The mean squared error of the whole image, on the 0–255 scale.")
RAW_MSE = Column("mse_raw", "Raw MSE", ".1f", LOWEST, meaning="The MSE before the input's background is pasted back.")
PIXELS = (
    FMSE,
    MSE,
    Column("psnr", "PSNR", ".2f", HIGHEST, meaning="The peak signal-to-noise ratio against the real photo, in dB."),
    Column("ssim", "SSIM", ".4f", HIGHEST, meaning="The structural similarity to the real photo, where 1 is equal."),
    Column("lpips", "LPIPS", ".4f", LOWEST, meaning="The perceptual distance from the real photo, where 0 is equal."),
)

KID = Column(
    "kid",
    "KID ×1000",
    ".1f",
    LOWEST,
    1000,
    meaning="The kernel distance from real photos on Inception features.",
)
FID = Column("fid", "FID", ".1f", LOWEST, meaning="The Fréchet distance from real photos on Inception features.")


def _distances(space: FeatureSpace) -> tuple[Column, ...]:
    name, rest = space.network, f"distance from real photos on {space.network} features."
    told = f"How often a linear classifier on {name} features tells the model's images from real ones: 50% is chance."
    return (
        Column(space.frechet, f"FD {name}", ".1f", LOWEST, meaning=f"The Fréchet {rest}"),
        Column(space.kernel, f"KD {name}", ".2f", LOWEST, meaning=f"The kernel {rest}"),
        *([Column(space.probe, "Probe accuracy", ".0%", 0.5, meaning=told)] if space.probe else []),
    )


DISTANCES = tuple(column for space in FEATURE_SPACES[1:] for column in _distances(space))

SYMPTOMS = (
    Column(
        "symptoms",
        "Symptoms",
        ".2f",
        1,
        meaning="The share of a pasted leaf's lesion contrast that the model keeps.",
    ),
    Column(
        "hue_shift",
        "Hue shift °",
        ".1f",
        LOWEST,
        meaning="How far the model turns a pasted leaf's hue, as when it makes a yellow leaf green.",
    ),
)
SAFETY = (
    Column("relit", "Relit", ".0f", LOWEST, meaning="The fMSE that is left after the leaf's lighting was changed."),
    Column("drift", "Drift", ".0f", LOWEST, meaning="The fMSE that the model adds to a photo that needed no change."),
    *SYMPTOMS,
)

TRANSLATION = (
    KID,
    FID,
    *DISTANCES,
    Column(
        "called_diseased",
        "Called diseased",
        ".0%",
        HIGHEST,
        meaning="The share of the images that a classifier, fitted on other real photos, calls diseased.",
    ),
    Column(
        "nearest_train",
        "Nearest training photo",
        ".1f",
        meaning="The feature distance to the nearest diseased training photo, which is small for a copy.",
    ),
    Column("psnr", "PSNR vs input", ".1f", meaning="The PSNR against the healthy input: higher means less change."),
    Column("ssim", "SSIM vs input", ".3f", meaning="The SSIM against the healthy input: higher means less change."),
    Column("lpips", "LPIPS vs input", ".3f", meaning="The LPIPS from the healthy input: lower means less change."),
    Column(
        "background_psnr",
        "Background PSNR",
        ".1f",
        HIGHEST,
        meaning="The PSNR against the input outside the leaf, where 100 is an untouched background.",
    ),
    *SYMPTOMS,
    N,
)

VS_BEST = Column(
    "vs_best", "Against the best", meaning="Whether the row's first score is significantly worse than the best row's."
)
BUDGET = Column("budget", "Budget", meaning="How long the model was given to train, shown where the rows differ.")
TRAINING = (
    VS_BEST,
    BUDGET,
    Column("images_seen", "Images seen", ",.0f", meaning="The number of images that training went through."),
    Column("recipe_share", "Of its recipe", ".2%", meaning="Images seen, as a share of the method's full training."),
    Column("train_seconds", "Training s", ",.0f", meaning="The time that training took, in seconds."),
)

CLAIMS = (
    Column("claim", "Claim", meaning="What the study says."),
    Column("metric", "Metric", meaning="The score that the claim is tested on."),
    Column("verdict", "Verdict", meaning="Whether the claim holds, fails or is undecided on these photos."),
    Column("difference", "Difference", "+.1f", meaning="The model's score less its rival's: the claim says below 0."),
    MODEL,
    Column("score", "Its score", ".1f", meaning="The score of the model that the claim favours."),
    Column("rival", "Rival", meaning="The model that it is compared with."),
    Column("rival_score", "Rival’s score", ".1f", meaning="The score of that rival."),
)

DIVERSITY = (
    Column(
        "silhouette",
        "Silhouette",
        ".3f",
        0,
        meaning="How far real and generated images lie apart in the t-SNE, where 0 is well mixed.",
    ),
    Column(
        "davies_bouldin",
        "Davies–Bouldin",
        ".1f",
        HIGHEST,
        meaning="How much real and generated images overlap in the t-SNE.",
    ),
    Column("hull_ratio", "Hull ratio", ".2f", 1, meaning="The generated images' t-SNE volume over the real ones'."),
    Column("precision", "Precision", ".2f", HIGHEST, meaning="The share of generated images that lie near a real one."),
    Column("recall", "Recall", ".2f", HIGHEST, meaning="The share of real photos that lie near a generated image."),
)

EFFICIENCY = (
    Column("params", "Parameters, M", ".3f", LOWEST, 1e-6, meaning="The millions of weights that inference needs."),
    Column("gflops", "GFLOPs", ".2f", LOWEST, meaning="The billions of floating-point operations for one image."),
    Column("latency_ms", "Latency, ms", ".1f", LOWEST, meaning="The median time for one image."),
    Column("memory_mb", "Peak memory, MB", ".0f", LOWEST, meaning="The memory for loading it and making one image."),
    Column("device", "Device", meaning="Where latency and memory were measured."),
)

CONDITION = Column("condition", "Condition", meaning="What the classifier was trained on, beside the K real photos.")
GAIN = Column(
    "gain", "Gain over real", "+.1f", HIGHEST, 100, meaning="The points of F1 gained over the K photos alone."
)
K = Column("k", "K", ".0f", meaning="The number of real training photos of each disease.")
CLASSIFIER = (
    Column("network", "Classifier", meaning="The pretrained network that the classifier starts from."),
    Column("tuning", "Tuning", meaning="Whether all its weights were fine-tuned, or only a linear probe was fitted."),
)
UTILITY = (
    Column("macro_f1", "Macro-F1 %", ".1f", HIGHEST, 100, meaning="The F1 on real photos, averaged over the classes."),
    GAIN,
    Column(
        "gap_closed",
        "Gap to all-real closed",
        ".0%",
        HIGHEST,
        meaning="The gain, as a share of what training on every real photo gains.",
    ),
    K,
    Column("draws", "Draws", ".0f", meaning="How many random choices of the K photos were averaged."),
    N,
    *CLASSIFIER,
    Column("split", "Tested on", meaning="The split whose real photos were classified."),
)
F1 = Column("f1", "F1 %", ".1f", HIGHEST, 100, meaning="The class's F1 on real photos.")

SPEED = (
    Column("job", "Job", meaning="The work that was timed."),
    Column("baseline", "Baseline, s", ".4g", meaning="The seconds that the plain way of doing it takes."),
    Column("ours", "Ours, s", ".4g", LOWEST, meaning="The seconds that LeafBench takes."),
    Column("ratio", "Ratio", ".2f", HIGHEST, meaning="The baseline's time over ours, so above 1 is faster."),
    Column("target", "Target", ".3g", meaning="The ratio that LeafBench aims for."),
    Column("detail", "Unit of work", meaning="What one timed call does."),
)

GROUPING = (
    Column("by", "By", meaning="How the test composites are grouped."),
    Column("group", "Group", meaning="The class, colour transfer or range of leaf sizes that the row is about."),
)

LAYOUTS = {
    "harmonization": Layout(
        "Harmonization",
        "Each model restores test photos whose leaf was recoloured, and is compared with the real photo.",
        (MODEL, *PIXELS, FID, *DISTANCES, *SAFETY, N, *TRAINING, NOTE),
    ),
    "ablation": Layout(
        "Ablations",
        "The improved DoveNet and its parts on the same test, each trained for the same number of steps.",
        (MODEL, *PIXELS, RAW_MSE, FID, *DISTANCES, *SAFETY, N, *TRAINING, NOTE),
    ),
    "translation": Layout(
        "Translation",
        "Each model puts {disease} on healthy test photos, and is compared with real test photos of the same "
        "disease. KID leads, since FID is biased at this n. No distance here compares with the harmonization table's.",
        (MODEL, *TRANSLATION, *TRAINING, NOTE),
    ),
    "translation-classes": Layout(
        "Translation by disease",
        "The same test for each disease. The translation table holds the mean of these rows.",
        (MODEL, Column("target_class", "Disease", meaning="The disease that was made."), *TRANSLATION, VS_BEST, NOTE),
        ("target_class",),
    ),
    "claims": Layout(
        "The study’s claims",
        "Each claim expects the model to score below its rival, at this run's budget. It holds or fails if the "
        "interval of their difference, over test photos and several seeds, excludes 0. A row that is far short of its "
        "recipe, or no better than doing nothing, decides no claim. The GAN is the best by KID.",
        (*CLAIMS, NOTE),
    ),
    "diversity": Layout(
        "Diversity",
        "How generated images spread among real test photos of a class. The first three scores are of a 3-D t-SNE; "
        "precision and recall are of the Inception features themselves.",
        (MODEL, CLASS, *DIVERSITY, N),
        ("label",),
    ),
    "efficiency": Layout(
        "Efficiency",
        "What inference needs of the full-width network, at 1×256×256 in float32, whatever was trained.",
        (MODEL, *EFFICIENCY, NOTE),
    ),
    "utility-summary": Layout(
        "Utility",
        "A classifier trained on all healthy photos and K of each disease, with and without generated images, "
        "and tested on real photos. Intervals are over both the draws of the K photos and the test photos.",
        (CONDITION, *UTILITY, NOTE),
        ("network", "tuning", "k"),
    ),
    "utility-classes": Layout(
        "Utility by class",
        "Each class's F1 in the same trials, as the mean over the draws.",
        (CONDITION, CLASS, F1, GAIN, K, *CLASSIFIER),
        ("network", "tuning", "k", "label"),
    ),
    "speed": Layout("Speed", "Each job beside its baseline, in one run.", SPEED, ("job",)),
    "breakdown": Layout(
        "Harmonization by group",
        "The same test composites, by class, by colour transfer and by the leaf's share of the image.",
        (MODEL, *GROUPING, FMSE, MSE, N),
        ("by", "group"),
    ),
}

"""How each table is shown, the same in the terminal, Markdown, the report and the app."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    format: str = ""  # of a number; empty for text
    arrow: str = ""  # which way is better
    scale: float = 1.0

    @property
    def title(self) -> str:
        return f"{self.heading} {self.arrow}".strip()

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
    caption: str
    columns: tuple[Column, ...]

    def shown(self, table: pd.DataFrame) -> list[Column]:
        """List the columns that hold any value."""
        return [c for c in self.columns if c.key in table and table[c.key].replace("", None).notna().any()]


MODEL, N, NOTE = Column("model", "Model"), Column("n", "n", ",.0f"), Column("note", "Note")
FMSE, MSE = Column("fmse", "fMSE", ".0f", "↓"), Column("mse", "MSE", ".1f", "↓")
RAW_MSE = Column("mse_raw", "Raw MSE", ".1f", "↓")
FID, KID = Column("fid", "FID", ".1f", "↓"), Column("kid", "KID ×1000", ".1f", "↓", 1000)
PIXELS = (
    FMSE,
    MSE,
    Column("psnr", "PSNR", ".2f", "↑"),
    Column("ssim", "SSIM", ".4f", "↑"),
    Column("lpips", "LPIPS", ".4f", "↓"),
)
SYMPTOMS = Column("symptoms", "Symptoms", ".2f", "→1"), Column("hue_shift", "Hue shift °", ".1f", "↓")
SAFETY = Column("relit", "Relit", ".0f", "↓"), Column("drift", "Drift", ".0f", "↓"), *SYMPTOMS
AGAINST_INPUT = (
    Column("psnr", "PSNR vs input", ".1f"),
    Column("ssim", "SSIM vs input", ".3f"),
    Column("lpips", "LPIPS vs input", ".3f"),
    Column("background_psnr", "Background PSNR", ".1f", "↑"),
)
CLASSIFIER = Column("network", "Classifier"), Column("tuning", "Tuning")
TRAINING = (
    Column("vs_best", "Against the best"),
    Column("images_seen", "Images seen", ",.0f"),
    Column("recipe_share", "Of its recipe", ".2%"),
    Column("train_seconds", "Training s", ",.0f"),
)

LAYOUTS = {
    "harmonization": Layout(
        "Harmonization",
        "Recoloured test leaves, restored and compared with the real photo. Relit is the fMSE on a change of "
        "light, and drift on an untouched photo. Symptoms and hue shift tell whether a pasted disease survives.",
        (MODEL, *PIXELS, FID, *SAFETY, N, *TRAINING, NOTE),
    ),
    "ablation": Layout(
        "Ablations",
        "The parts of the improved DoveNet, at equal steps. Raw MSE is the error before the background is pasted back.",
        (MODEL, *PIXELS, RAW_MSE, FID, *SAFETY, N, *TRAINING, NOTE),
    ),
    "translation": Layout(
        "Translation",
        "One diseased image for each healthy test photo, against the real diseased test photos. KID leads, since "
        "FID is biased at this n; this FID is not comparable with the harmonization table's.",
        (
            MODEL,
            KID,
            FID,
            Column("called_diseased", "Called diseased", ".0%", "↑"),
            Column("nearest_train", "Nearest training photo", ".1f"),
            *AGAINST_INPUT,
            *SYMPTOMS,
            N,
            *TRAINING,
            NOTE,
        ),
    ),
    "claims": Layout(
        "The study’s claims",
        "Each claim expects the model to score below its rival, at this run's budget. It holds or fails if the "
        "interval of their difference, over test photos and several seeds, excludes 0. A row that is far short of its "
        "recipe, or no better than doing nothing, decides no claim. The GAN is the best by KID.",
        (
            Column("claim", "Claim"),
            Column("metric", "Metric"),
            Column("verdict", "Verdict"),
            Column("difference", "Difference", "+.1f"),
            MODEL,
            Column("score", "Its score", ".1f"),
            Column("rival", "Rival"),
            Column("rival_score", "Rival’s score", ".1f"),
            NOTE,
        ),
    ),
    "diversity": Layout(
        "Diversity",
        "Generated against real test photos of a class. The first three scores are of a 3-D t-SNE, where well mixed "
        "sets have a silhouette near 0; precision and recall are of the features themselves.",
        (
            MODEL,
            Column("label", "Class"),
            Column("silhouette", "Silhouette", ".3f", "→0"),
            Column("davies_bouldin", "Davies–Bouldin", ".1f", "↑"),
            Column("hull_ratio", "Hull ratio", ".2f"),
            Column("precision", "Precision", ".2f", "↑"),
            Column("recall", "Recall", ".2f", "↑"),
            N,
        ),
    ),
    "efficiency": Layout(
        "Efficiency",
        "What inference needs of the full-width network, at 1×256×256 in float32, whatever was trained.",
        (
            MODEL,
            Column("params", "Parameters, M", ".3f", "↓", 1e-6),
            Column("gflops", "GFLOPs", ".2f", "↓"),
            Column("latency_ms", "Latency, ms", ".1f", "↓"),
            Column("memory_mb", "Peak memory, MB", ".0f", "↓"),
            Column("device", "Device"),
            NOTE,
        ),
    ),
    "utility-summary": Layout(
        "Utility",
        "A classifier trained on all healthy photos and K of each disease, with and without generated images, "
        "and tested on real photos. Intervals are over both the draws of the K photos and the test photos.",
        (
            Column("condition", "Condition"),
            Column("macro_f1", "Macro-F1 %", ".1f", "↑", 100),
            Column("gain", "Gain over real", "+.1f", "↑", 100),
            Column("gap_closed", "Gap to all-real closed", ".0%", "↑"),
            Column("k", "K", ".0f"),
            Column("draws", "Draws", ".0f"),
            N,
            *CLASSIFIER,
            Column("split", "Tested on"),
        ),
    ),
    "utility-classes": Layout(
        "Utility by class",
        "Each class's F1 in the same trials, as the mean over the draws.",
        (
            Column("condition", "Condition"),
            Column("label", "Class"),
            Column("f1", "F1 %", ".1f", "↑", 100),
            Column("gain", "Gain over real", "+.1f", "↑", 100),
            Column("k", "K", ".0f"),
            *CLASSIFIER,
        ),
    ),
    "speed": Layout(
        "Speed",
        "Each job beside its baseline, in one run. Times are seconds for one unit of work; a ratio above 1 is faster.",
        (
            Column("job", "Job"),
            Column("baseline", "Baseline, s", ".4g"),
            Column("ours", "Ours, s", ".4g", "↓"),
            Column("ratio", "Ratio", ".2f", "↑"),
            Column("target", "Target", ".3g"),
            Column("detail", "Unit of work"),
        ),
    ),
    "breakdown": Layout(
        "Harmonization by group",
        "The same test composites, by class, by colour transfer and by the leaf's share of the image.",
        (MODEL, Column("by", "By"), Column("group", "Group"), FMSE, MSE, N),
    ),
}

"""What the votes show. Proportions are from 0 to 1."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.inter_rater import fleiss_kappa

from bench.metrics.intervals import ALPHA
from bench.study.store import ANSWERS, QUESTIONS

CHANCE = 0.5
MARGIN = 0.1  # accuracy this close to chance counts as equivalent to it
MIN_DEGREES_OF_FREEDOM = (
    4  # under five raters say too little of raters at large: the interval is then mostly about these
)
_ASKED = {"whole": "as a whole", "lesion": "by the lesions"}


def analyse(votes: pd.DataFrame) -> dict[str, Any]:
    """Compute every statistic, ready for JSON. One that is undefined is None."""
    votes = votes.assign(correct=votes["truth"] == votes["answer"])
    questions = {name: rows for name in QUESTIONS if len(rows := votes[votes["question"] == name])}
    raters = [
        {"rater": rater, "question": question, **_one_rater(rows)}
        for (rater, question), rows in votes.groupby(["rater", "question"], sort=False)
    ]
    pooled = {question: _pooled(rows) for question, rows in questions.items()}
    arms = _arms(votes)
    return {
        "raters": raters,
        "fleiss_kappa": {question: _kappa(rows) for question, rows in questions.items()},
        "pooled": pooled,
        "models": [
            {"model": model, "question": question, **_pooled(rows)}
            for model, arm in arms.items()
            for question, rows in arm.groupby("question", sort=False)
        ],
        "raters_by_model": [
            {"rater": rater, "model": model, "question": question, **_one_rater(rows)}
            for model, arm in arms.items()
            for (rater, question), rows in arm.groupby(["rater", "question"], sort=False)
        ],
        "conclusion": _conclusion(pooled),
    }


def _arms(votes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Split the votes by model, each with the real images matched to it or, where none are, with all of them."""
    if "model" not in votes:
        return {}
    real, arms = votes["truth"] == "real", {}
    for model in filter(None, votes["model"][~real].unique()):
        own = votes["model"] == model
        arms[model] = votes[own if (own & real).any() else own | real]
    return arms


def _counts(rows: pd.DataFrame) -> dict[str, Any]:
    """Count the answers and the four rates: `r_g` is the share of real images that were called generated."""
    accuracy = float(rows["correct"].mean())
    counts = {"n": len(rows), "correct": int(rows["correct"].sum()), "accuracy": accuracy}
    counts["cohens_h"] = 2 * math.asin(math.sqrt(accuracy)) - 2 * math.asin(math.sqrt(CHANCE))
    rates: dict[str, float | None] = {}
    for truth in ANSWERS:
        given = rows["answer"][rows["truth"] == truth]
        rates |= {f"{truth[0]}_{x[0]}": float((given == x).mean()) if len(given) else None for x in ANSWERS}
    return counts | rates


def _exact(correct: int, n: int, confidence: float = 1 - ALPHA) -> dict[str, float]:
    test = stats.binomtest(correct, n, CHANCE)
    low, high = test.proportion_ci(confidence, "exact")
    return {"ci_low": float(low), "ci_high": float(high), "p_value": float(test.pvalue)}


def _one_rater(rows: pd.DataFrame) -> dict[str, Any]:
    counts = _counts(rows)
    return counts | _exact(counts["correct"], counts["n"]) | {"finished": bool(rows["finished"].all())}


def _kappa(rows: pd.DataFrame) -> float | None:
    """Compute Fleiss' kappa over the raters who finished, since it needs as many votes on every image."""
    rows = rows[rows["finished"]]
    if rows["rater"].nunique() < 2 or rows["answer"].nunique() < 2:
        return None
    return float(fleiss_kappa(pd.crosstab(rows["image"], rows["answer"]).to_numpy()))


def _effective_votes(rows: pd.DataFrame) -> float:
    """Estimate the effective sample size, given that raters share images and images share raters.

    The variance is clustered both ways (Cameron et al., 2011), and the count is reduced for its few degrees
    of freedom (Korn and Graubard, 1998).
    """
    n, residual = len(rows), rows["correct"] - rows["correct"].mean()
    independent = float(residual.pow(2).sum()) / n**2
    if rows["rater"].nunique() < 2 or rows["image"].nunique() < 2 or not independent:
        return rows["image"].nunique()
    sums = [residual.groupby(rows[key]).sum() for key in ("image", "rater")]
    by_image, by_rater = (float(x.pow(2).sum()) / n**2 * len(x) / (len(x) - 1) for x in sums)
    parts = np.array([max(0.0, by_image - independent), max(by_rater, independent)])
    dof = parts.sum() ** 2 / (parts**2 / [len(x) - 1 for x in sums]).sum()  # Satterthwaite
    dof = max(dof, MIN_DEGREES_OF_FREEDOM)
    return n * independent / parts.sum() * (stats.norm.ppf(1 - ALPHA / 2) / stats.t.ppf(1 - ALPHA / 2, dof)) ** 2


def _pooled(rows: pd.DataFrame) -> dict[str, Any]:
    """Compute exact binomial bounds at the effective count. Equivalence is two one-sided tests against the margin."""
    counts, n = _counts(rows), _effective_votes(rows)
    correct = counts["accuracy"] * n

    def at_least(p: float) -> float:
        return float(stats.beta.cdf(p, correct, n - correct + 1)) if correct > 0 else 1.0

    def at_most(p: float) -> float:
        return float(stats.beta.sf(p, correct + 1, n - correct)) if correct < n else 1.0

    equivalence = max(at_least(CHANCE - MARGIN), at_most(CHANCE + MARGIN))
    shares = rows["truth"].value_counts(normalize=True)
    return counts | {
        "raters": int(rows["rater"].nunique()),
        "effective_n": float(n),
        "ci_low": float(stats.beta.ppf(ALPHA / 2, correct, n - correct + 1)) if correct > 0 else 0.0,
        "ci_high": float(stats.beta.isf(ALPHA / 2, correct + 1, n - correct)) if correct < n else 1.0,
        "p_value": min(1.0, 2 * min(at_least(CHANCE), at_most(CHANCE))),
        "equivalence_p": equivalence,
        "equivalent": equivalence < ALPHA,
        "balanced": bool(shares.max() <= CHANCE + MARGIN),  # else one answer for all would beat chance
    }


def _conclusion(pooled: dict[str, dict[str, Any]]) -> str:
    if not pooled:
        return "There are no votes yet."
    clauses = []
    for question, result in pooled.items():
        if not result["balanced"]:
            verdict = "nothing follows from accuracy, since real and generated images are unequal in number"
        elif result["equivalent"]:
            verdict = "these raters were within 10 points of chance"
        elif result["p_value"] >= ALPHA:
            verdict = "the votes are too few to show either a difference or its absence"
        elif result["accuracy"] > CHANCE:
            verdict = "raters could tell generated images from real ones"
        else:
            verdict = "raters told the two kinds apart, but took the generated ones for the real"
        figures = f"{result['accuracy']:.1%} correct, 95% interval {result['ci_low']:.1%} to {result['ci_high']:.1%}"
        clauses.append(f"judging {_ASKED[question]}, {verdict} ({figures})")
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."

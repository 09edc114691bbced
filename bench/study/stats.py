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
_ASKED = {"whole": "as a whole", "lesion": "by the lesions"}

type ByQuestion = dict[str, dict[str, Any]]


def analyse(votes: pd.DataFrame) -> dict[str, Any]:
    """Compute every statistic, ready for JSON. One that is undefined is None. Excluded votes count in none."""
    votes = votes[~votes["excluded"]] if "excluded" in votes else votes
    votes = votes.assign(correct=votes["truth"] == votes["answer"])
    # A CSV file may show each rater other images, so there only its own `finished` column tells who is still rating.
    under_way = list(votes["rater"][votes.get("under_way", ~votes["finished"])].unique())
    raters = [
        {"rater": rater, "question": question, **_one_rater(rows)}
        for (rater, question), rows in votes.groupby(["rater", "question"], sort=False)
    ]
    pooled, arms = _pooled_by_question(votes), _arms(votes)
    by_model = {model: _pooled_by_question(arm) for model, arm in arms.items()}
    return {
        "raters": raters,
        "fleiss_kappa": {question: _kappa(rows) for question, rows in _questions(votes).items()},
        "pooled": pooled,
        "models": [
            {"model": model, "question": question, **result}
            for model, results in by_model.items()
            for question, result in results.items()
        ],
        "raters_by_model": [
            {"rater": rater, "model": model, "question": question, **_one_rater(rows)}
            for model, arm in arms.items()
            for (rater, question), rows in arm.groupby(["rater", "question"], sort=False)
        ],
        "under_way": under_way,
        "conclusion": _waiting_for(under_way) if under_way else _conclusion(pooled, by_model),
    }


def _questions(votes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: rows for name in QUESTIONS if len(rows := votes[votes["question"] == name])}


def _pooled_by_question(votes: pd.DataFrame) -> ByQuestion:
    return {question: _pooled(rows) for question, rows in _questions(votes).items()}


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


def _effective_votes(rows: pd.DataFrame) -> tuple[float, float]:
    """Estimate the effective sample size for these raters and for raters at large, given that they share images.

    The variance is clustered by image and, for raters at large, by rater too (Cameron et al., 2011). The count is
    reduced for its few degrees of freedom (Korn and Graubard, 1998).
    """
    n, images, residual = len(rows), rows["image"].nunique(), rows["correct"] - rows["correct"].mean()
    independent = float(residual.pow(2).sum()) / n**2
    if rows["rater"].nunique() < 2 or images < 2 or not independent:
        return images, images

    def count(variance: float, dof: float) -> float:
        return n * independent / variance * (stats.norm.ppf(1 - ALPHA / 2) / stats.t.ppf(1 - ALPHA / 2, dof)) ** 2

    sums = [residual.groupby(rows[key]).sum() for key in ("image", "rater")]
    by_image, by_rater = (float(x.pow(2).sum()) / n**2 * len(x) / (len(x) - 1) for x in sums)
    parts = np.array([max(0.0, by_image - independent), max(by_rater, independent)])
    satterthwaite = parts.sum() ** 2 / (parts**2 / [len(x) - 1 for x in sums]).sum()
    return count(max(by_image, independent), images - 1), count(parts.sum(), satterthwaite)


def _binomial(accuracy: float, n: float) -> dict[str, float]:
    """Compute exact bounds and tests at an effective count. Equivalence is two one-sided tests against the margin."""
    correct = accuracy * n

    def at_least(p: float) -> float:
        return float(stats.beta.cdf(p, correct, n - correct + 1)) if correct > 0 else 1.0

    def at_most(p: float) -> float:
        return float(stats.beta.sf(p, correct + 1, n - correct)) if correct < n else 1.0

    return {
        "effective_n": float(n),
        "ci_low": float(stats.beta.ppf(ALPHA / 2, correct, n - correct + 1)) if correct > 0 else 0.0,
        "ci_high": float(stats.beta.isf(ALPHA / 2, correct + 1, n - correct)) if correct < n else 1.0,
        "p_value": min(1.0, 2 * min(at_least(CHANCE), at_most(CHANCE))),
        "equivalence_p": max(at_least(CHANCE - MARGIN), at_most(CHANCE + MARGIN)),
    }


def _pooled(rows: pd.DataFrame) -> dict[str, Any]:
    """Pool the votes: for these raters on such images and, under `at_large`, for raters like them."""
    counts, raters = _counts(rows), int(rows["rater"].nunique())
    these, at_large = (_binomial(counts["accuracy"], n) for n in _effective_votes(rows))
    shares = rows["truth"].value_counts(normalize=True)
    return {
        **counts,
        **these,
        "raters": raters,
        "equivalent": these["equivalence_p"] < ALPHA,
        "balanced": bool(shares.max() <= CHANCE + MARGIN),  # else one answer for all would beat chance
        "at_large": at_large if raters > 1 else None,
    }


def _waiting_for(raters: list[str]) -> str:
    """Withhold the verdict: half a test is unbalanced, and judging at every look would find differences by chance."""
    count = f"{len(raters)} raters have" if len(raters) > 1 else "one rater has"
    return f"There is no verdict yet, since {count} not finished. Exclude any attempt that will not be finished."


def _conclusion(pooled: ByQuestion, by_model: dict[str, ByQuestion]) -> str:
    """Give each of several models its own sentence: pooled, one that fools raters would hide one that does not."""

    def clauses(results: ByQuestion) -> str:
        return "; ".join(f"judging {_ASKED[question]}, {_verdict(result)}" for question, result in results.items())

    if len(by_model) > 1:
        return " ".join(f"For {model}, {clauses(results)}." for model, results in by_model.items())
    return f"{sentence[0].upper()}{sentence[1:]}." if (sentence := clauses(pooled)) else "There are no votes yet."


def _verdict(result: dict[str, Any]) -> str:
    if not result["balanced"]:
        verdict = "nothing follows from accuracy, since real and generated images are unequal in number"
    elif result["equivalent"]:
        verdict = "these raters were within 10 points of chance"
    elif result["p_value"] >= ALPHA:
        verdict = "the votes are too few to show either a difference or its absence"
    elif result["accuracy"] > CHANCE:
        verdict = "these raters could tell generated images from real ones"
    else:
        verdict = "these raters told the two kinds apart, but took the generated ones for the real"
    figures = f"{result['accuracy']:.1%} correct, 95% interval {result['ci_low']:.1%} to {result['ci_high']:.1%}"
    if at_large := result["at_large"]:
        figures += f"; for raters at large, {at_large['ci_low']:.1%} to {at_large['ci_high']:.1%}"
    return f"{verdict} ({figures})"

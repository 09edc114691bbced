"""A quick look at one upload: a healthy leaf, a diseased leaf, or no leaf. It needs no other photo of the crop.

It is a linear probe on DINOv2's patch features, which `tools/fit_diagnosis.py` fits and checks.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

from bench.data.specimen import Specimen
from bench.synthesis.leaves import cropped
from bench.synthesis.patches import patch_encoder

DISEASED, HEALTHY, NO_LEAF = DIAGNOSES = "diseased", "healthy", "no leaf"
WEIGHTS = Path(__file__).with_suffix(".safetensors")


def mean_features(leaf: Specimen, device: torch.device) -> np.ndarray:
    return patch_encoder(device)(cropped(leaf)).features.mean(0).cpu().numpy()


def diagnose(leaf: Specimen, device: torch.device) -> str:
    """Return the likeliest of `DIAGNOSES` for what the mask holds."""
    probe = load_file(WEIGHTS)
    return DIAGNOSES[np.argmax(probe["weight"] @ mean_features(leaf, device) + probe["bias"])]

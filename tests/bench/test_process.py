"""The library leaves its caller's process as it found it."""

import subprocess
import sys

from tests.helpers import ROOT

SCRIPT = """
import ctypes, os, random, signal, sys
import cv2, matplotlib, numpy as np, rich.style, torch, transformers
from PIL import Image

def state():
    return {
        "torch seed": torch.get_rng_state().tolist(),
        "numpy seed": np.random.get_state()[1].tolist(),
        "python seed": random.getstate(),
        "threads": (torch.get_num_threads(), cv2.getNumThreads()),
        "cudnn": torch.backends.cudnn.benchmark,
        "pixel limit": Image.MAX_IMAGE_PIXELS,
        "rcParams": {key: str(value) for key, value in dict.items(matplotlib.rcParams) if key != "backend"},
        "logging": (transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()),
        "sigterm": signal.getsignal(signal.SIGTERM),
        "path": list(sys.path),
    }

before = state()
import bench, bench.process, bench.runs.efficiency
bench.process.ctypes = None
bench.runs.efficiency.measure = lambda *_: {}
photos, out = sys.argv[1:]
bench.run(photos, f"{out}/run", models=["unet"], profile="quick", steps=1, size=32)
bench.generate(photos, 1, f"{out}/images")
bench.Specimen.open(f"{photos}/images/rust/000.png")
print("changed:", [key for key, value in state().items() if value != before[key]])
"""


def test_library_calls_change_no_setting_of_the_process(few_photos, tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, few_photos, tmp_path], cwd=ROOT, text=True)
    assert printed.splitlines()[-1] == "changed: []"

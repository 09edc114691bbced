"""LeafBench: compare, judge and use methods that generate plant-disease images.

These are the functions that the command line and the app call. Each is imported when it is first used.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if Path(__file__).with_name("models").is_file():  # Git on Windows checks a link out as a text file
    __path__.append(str(Path(__file__).parents[1]))

# A bare `import bench` stays light, so the names are listed for type checkers here and for `__getattr__` below.
if TYPE_CHECKING:
    from bench.conversion.convert import convert
    from bench.data.prepared.prepare import prepare
    from bench.data.segmentation.segment import segment
    from bench.data.specimen import Specimen
    from bench.downstream.experiment import utility
    from bench.errors import UserError
    from bench.generation.choice import harmonizer
    from bench.generation.dataset import GeneratedDataset
    from bench.generation.generate import generate
    from bench.generation.harmonize import harmonize
    from bench.generation.pair import graft_lesions, paste_leaf
    from bench.models.method import Batch, Losses, Method, Recipe, Scale
    from bench.models.optim import adam, constant, descend, hold_then_decay, warm_cosine
    from bench.runs.outside import score
    from bench.runs.run import run
    from bench.synthesis.synthesizer import Synthesizer, SyntheticImage

_EXPORTS = {
    "conversion.convert": ["convert"],
    "data.prepared.prepare": ["prepare"],
    "data.segmentation.segment": ["segment"],
    "data.specimen": ["Specimen"],
    "downstream.experiment": ["utility"],
    "errors": ["UserError"],
    "generation.choice": ["harmonizer"],
    "generation.dataset": ["GeneratedDataset"],
    "generation.generate": ["generate"],
    "generation.harmonize": ["harmonize"],
    "generation.pair": ["graft_lesions", "paste_leaf"],
    "models.method": ["Batch", "Losses", "Method", "Recipe", "Scale"],
    "models.optim": ["adam", "constant", "descend", "hold_then_decay", "warm_cosine"],
    "runs.outside": ["score"],
    "runs.run": ["run"],
    "synthesis.synthesizer": ["Synthesizer", "SyntheticImage"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_MODULES[name]}"), name)

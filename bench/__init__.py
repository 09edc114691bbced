"""LeafBench: compare, judge and use methods that generate plant-disease images.

These are the functions that the command line and the app call. Each is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.data.prepare import prepare
    from bench.data.segment import segment
    from bench.downstream.experiment import utility
    from bench.errors import UserError
    from bench.generation.choice import harmonizer
    from bench.generation.generate import generate
    from bench.generation.harmonize import harmonize
    from bench.generation.maker import Specimen, graft_lesions, paste_leaf
    from bench.runs.outside import score
    from bench.runs.run import run

_MODULES = {
    "Specimen": "generation.maker",
    "UserError": "errors",
    "generate": "generation.generate",
    "graft_lesions": "generation.maker",
    "harmonize": "generation.harmonize",
    "harmonizer": "generation.choice",
    "paste_leaf": "generation.maker",
    "prepare": "data.prepare",
    "run": "runs.run",
    "score": "runs.outside",
    "segment": "data.segment",
    "utility": "downstream.experiment",
}
__all__ = [
    "Specimen",
    "UserError",
    "generate",
    "graft_lesions",
    "harmonize",
    "harmonizer",
    "paste_leaf",
    "prepare",
    "run",
    "score",
    "segment",
    "utility",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_MODULES[name]}"), name)

"""Every method by name: the built-in ones, installed plug-ins, and classes in the user's own files."""

import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name

import cloudpickle

from bench.errors import UserError, suggestion
from bench.models.method import Method
from bench.runfolder import REFERENCES
from bench.seeds import derive_seed

ENTRY_POINT = "leafbench.methods"

# A name, `path/to/file.py:Class`, `package.module:Class`, the class itself, or what `portable` made of it.
type MethodSpec = str | bytes | type[Method]

_CLASSES = (
    "bench.baselines.composite:Composite",
    "bench.baselines.color_match:ColorMatch",
    "bench.models.improved_dovenet:ImprovedDoveNet",
    "bench.baselines.dovenet:DoveNet",
    "bench.baselines.rainnet:RainNet",
    "bench.baselines.bargainnet:BargainNet",
    "bench.baselines.intrinsic:Intrinsic",
    "bench.baselines.intrinsic:IntrinsicLight",
    "bench.baselines.pctnet:PctNet",
    "bench.baselines.pctnet:RelitPctNet",
    "bench.models.leaftone:LeafTone",
    "bench.models.leaftone:LeafToneColor",
    "bench.models.improved_dovenet:PlainUNet",
    "bench.models.improved_dovenet:GateUNet",
    "bench.models.improved_dovenet:SeUNet",
    "bench.models.improved_dovenet:EcaUNet",
    "bench.models.improved_dovenet:GlobalSeUNet",
    "bench.models.improved_dovenet:VerifySeUNet",
    "bench.baselines.cyclegan:CycleGan",
    "bench.baselines.leafgan:LeafGan",
    "bench.baselines.cut:Cut",
    "bench.baselines.unit:Unit",
    "bench.baselines.dualgan:DualGan",
    "bench.synthesis.graft:LesionGraft",
    "bench.synthesis.cutout:CopyPaste",
    "bench.synthesis.cutout:LeafCutout",
    "bench.synthesis.mix:AutoMix",
)

METHODS: dict[str, type[Method]] = {method.name: method for method in map(resolve_name, _CLASSES)}
_specs: dict[type[Method], str] = {}  # of the classes that were imported for a user


@cache
def _plug_ins() -> dict[str, type[Method]]:
    return {(found := _import(point.value.replace(" ", ""))).name: found for point in entry_points(group=ENTRY_POINT)}


def all_methods(own: Iterable[MethodSpec] = ()) -> dict[str, type[Method]]:
    """Return the built-in and installed methods, and the user's `own`, by name."""
    methods = METHODS | _plug_ins()
    for method in map(get_method, own):
        if methods.setdefault(method.name, method) is not method:
            raise UserError(f"Two different methods are named {method.name!r}. Give yours a `name` of its own.")
    return methods


def get_method(spec: MethodSpec) -> type[Method]:
    if isinstance(spec, bytes):
        return cloudpickle.loads(spec)
    if not isinstance(spec, str):
        return _checked(spec)
    if is_class_path(spec):
        return _import(spec)
    if (name := spec if spec in all_methods() else spec.lower()) not in all_methods():
        hint = "Name a class of your own as in mine.py:MyMethod."
        raise UserError(f"There is no model named {spec!r}. {suggestion(name, all_methods())} {hint}")
    return all_methods()[name]


def is_class_path(spec: str) -> bool:
    return bool(re.fullmatch(r"(.+\.py|[\w.]{2,}):[\w.]+", spec))


def portable(method: type[Method]) -> str | bytes:
    """Describe the class so that `get_method` finds it in another process, even if a notebook defined it."""
    if method in _specs or METHODS.get(method.name) is method:
        return _specs.get(method, method.name)
    module = sys.modules.get(method.__module__)
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        return cloudpickle.dumps(method)
    cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(method)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _import(spec: str) -> type[Method]:
    place, _, name = spec.rpartition(":")
    file = Path(place).expanduser().resolve() if place.endswith(".py") else None
    if file and not file.is_file():
        raise UserError(f"{place} does not exist.")
    try:
        with _on_path(file.parent if file else Path.cwd()):
            method = _checked(resolve_name(f"{_run_file(file) if file else place}:{name}"))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"Cannot import {spec}: {type(error).__name__}: {error}") from error
    _specs[method] = f"{file or place}:{name}"
    return method


@contextmanager
def _on_path(folder: Path) -> Iterator[None]:
    """Let the user's file import its neighbours."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _run_file(file: Path) -> str:
    """Import the file, unless it was imported with these contents. Returns its module's name."""
    name = f"leafbench_user_{derive_seed(file, file.read_bytes()):x}"
    if name not in sys.modules and (spec := importlib.util.spec_from_file_location(name, file)):
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return name


def _checked(method: object) -> type[Method]:
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise UserError(f"{method!r} is not a subclass of bench.Method.")
    name = getattr(method, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise UserError(f"{method.__name__} needs a `name` of letters, digits and hyphens, as in: name = 'my-method'")
    if name in REFERENCES or METHODS.get(name, method) is not method:
        raise UserError(f"{method.__name__} is named {name!r}, as a built-in row is. Give it a `name` of its own.")
    return method

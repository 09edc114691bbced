"""Every method, by name. A new one takes one line here, and every command and test picks it up."""

from pkgutil import resolve_name

from bench.errors import UserError, suggestion
from models.method import Method

_CLASSES = (
    "baselines.composite:Composite",
    "baselines.color_match:ColorMatch",
    "models.improved_dovenet:ImprovedDoveNet",
    "baselines.dovenet:DoveNet",
    "baselines.rainnet:RainNet",
    "baselines.bargainnet:BargainNet",
    "baselines.intrinsic:Intrinsic",
    "baselines.intrinsic:IntrinsicLight",
    "baselines.pctnet:PctNet",
    "baselines.pctnet:RelitPctNet",
    "models.leaftone:LeafTone",
    "models.leaftone:LeafToneColor",
    "models.improved_dovenet:PlainUNet",
    "models.improved_dovenet:GateUNet",
    "models.improved_dovenet:SeUNet",
    "models.improved_dovenet:EcaUNet",
    "models.improved_dovenet:GlobalSeUNet",
    "models.improved_dovenet:VerifySeUNet",
    "baselines.cyclegan:CycleGan",
    "baselines.leafgan:LeafGan",
    "baselines.cut:Cut",
    "baselines.unit:Unit",
    "baselines.dualgan:DualGan",
    "bench.synthesis.graft:LesionGraft",
)

METHODS: dict[str, type[Method]] = {method.name: method for method in map(resolve_name, _CLASSES)}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise UserError(f"There is no model named {name!r}. {suggestion(name, METHODS)}")
    return METHODS[name]

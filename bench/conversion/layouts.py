"""What the authors' code calls each of our layers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from bench.baselines.bargainnet import BargainNet
from bench.baselines.cut import Cut
from bench.baselines.cyclegan import CycleGan
from bench.baselines.dovenet import BatchNormDoveNet, DoveNet
from bench.baselines.intrinsic import Intrinsic, IntrinsicLight
from bench.baselines.leafgan import LeafGan
from bench.baselines.pctnet import PctNet
from bench.baselines.rainnet import RainNet
from bench.baselines.unit import Unit
from bench.models.method import Method, Scale

type Pairs = Iterator[tuple[str, str]]  # our name for a layer, and the authors'

# Within a layer, our name for a tensor and the authors', where they differ.
_TENSORS = {
    "gain": "gamma",
    "shift": "beta",
    "leaf_gain": "foreground_gamma",
    "leaf_shift": "foreground_beta",
    "background_gain": "background_gamma",
    "background_shift": "background_beta",
    "kernel": "filt",
    "gaussian": "weight",
    "code_gain": "weight",
}


@dataclass(frozen=True)
class Layout:
    """One network, as its authors' code saves it."""

    method: type[Method]
    layers: Mapping[str, str]  # ours -> the authors'. A layer that is not listed keeps the constants it is built with
    unused: frozenset[str] = frozenset()  # tensors that the files hold and our network does not need
    adjust: Callable[[dict[str, Tensor]], None] | None = None  # changes the renamed tensors in place

    @cached_property
    def shapes(self) -> dict[str, torch.Size]:
        with torch.device("meta"):
            return {key: tensor.shape for key, tensor in self.method(Scale()).net.state_dict().items()}

    @cached_property
    def names(self) -> dict[str, str]:
        """Map the authors' name of each tensor that we need to ours."""
        names = {}
        for key in self.shapes:
            layer, _, tensor = key.rpartition(".")
            if layer in self.layers and tensor != "num_batches_tracked":
                names[f"{self.layers[layer]}.{_TENSORS.get(tensor, tensor)}".lstrip(".")] = key
        return names


def _within(ours: str, theirs: str, pairs: Pairs) -> Pairs:
    return ((f"{ours}.{a}", f"{theirs}.{b}") for a, b in pairs)


def _nested_unet() -> Pairs:
    """Name DoveNet's and BargainNet's U-Net, in which each level is a block that holds the next."""
    yield from {"encoder.0": "model.0", "head": "model.3"}.items()
    for level in range(1, 8):
        block, decoder = "model.1" + ".model.3" * (level - 1), f"decoder.{7 - level}"
        up = 3 if level == 7 else 5  # the innermost block holds no other, and has no norm before it
        yield f"encoder.{level}.0", f"{block}.model.1"
        yield f"encoder.{level}.1", f"{block}.model.2"
        yield f"{decoder}.conv", f"{block}.model.{up}"
        yield f"{decoder}.norm", f"{block}.model.{up + 1}"
        yield f"{decoder}.attention.conv", f"{block}.attention.0"


def _dovenet(method: type[DoveNet]) -> Layout:
    return Layout(method, {ours: f"model.{theirs}" for ours, theirs in _nested_unet()})


def _bargainnet() -> Layout:
    """Both of its files are read as one. The running statistics go unused, as in the authors' test script."""
    layers = {"": "", "extractor.head": "convs", **dict(_within("generator", "model", _nested_unet()))}
    layers |= {f"extractor.convs.{n}": f"conv{n + 1}f" for n in range(5)}
    layers |= {f"extractor.after.{n}.0": f"norm{n + 1}f" for n in (1, 2, 3)}
    named = Layout(BargainNet, layers)
    gains = [theirs for theirs, ours in named.names.items() if ours.endswith("weight") and len(named.shapes[ours]) == 1]
    running = (gain.removesuffix("weight") + name for gain in gains for name in ("running_mean", "running_var"))
    return Layout(BargainNet, layers, frozenset(running))


def _rainnet() -> Pairs:
    yield from {"encoder.0": "model_layer0", "head": "model_out.1"}.items()
    for level in 1, 2, 3:
        up, decoder = f"model_layer{14 - level}", f"decoder.{7 - level}"
        yield f"encoder.{level}.0", f"model_layer{level}.1"
        yield f"{decoder}.conv", f"{up}.1"
        yield f"{decoder}.norm", f"{up}norm"
        yield f"{decoder}.attention.conv", f"{up}att.0"
    for level in 4, 5, 6, 7:
        block, decoder = "unet_block" + ".submodule" * (level - 4), f"decoder.{7 - level}"
        down, up = ("up.1", "up.3") if level == 7 else ("down.1", "up.1")
        yield f"encoder.{level}.0", f"{block}.{down}"
        yield f"{decoder}.conv", f"{block}.{up}"
        yield f"{decoder}.norm", f"{block}.upnorm"


def _resnet(last: int) -> Pairs:
    """Name CycleGAN's and CUT's generator. Its layers have our numbers, but the last follows a layer that pads."""
    yield f"layers.{last}.conv", f"model.{last + 1}"
    for n in range(last):
        yield f"layers.{n}", f"model.{n}"
        yield f"layers.{n}.body.0", f"model.{n}.conv_block.1"
        yield f"layers.{n}.body.3", f"model.{n}.conv_block.5"


def _stem() -> Pairs:
    return ((f"{3 * n}", f"model.{n}.conv") for n in range(3))


def _residuals(first: int) -> Pairs:
    """Name UNIT's four residual blocks, which are our layers from `first` on."""
    for n in range(4):
        for half in 0, 1:
            yield f"{first + n}.body.{3 * half}", f"model.{n}.model.{half}.conv"
            yield f"{first + n}.body.{3 * half + 1}", f"model.{n}.model.{half}.norm"


def _upsampler(first: int) -> Pairs:
    """Name UNIT's decoder, which is the authors' layers from `first` on."""
    for n in 0, 1:
        yield f"{4 * n + 1}", f"model.{first + 2 * n + 1}.conv"
        yield f"{4 * n + 2}", f"model.{first + 2 * n + 1}.norm"
    yield "8.conv", f"model.{first + 4}.conv"


def _translator(source: str, target: str) -> Pairs:
    yield from _within("encode.0", f"{source}.enc", _stem())
    yield from _within("encode", f"{source}.enc.model.3", _residuals(1))
    yield from _within("decode", f"{target}.dec.model.0", _residuals(0))
    yield from _within("decode.4", f"{target}.dec", _upsampler(1))


def _unit() -> Layout:
    """Its file holds both directions. Domain A to domain B is the one kept."""
    return Layout(Unit, dict(_translator("a", "b")), frozenset(Layout(Unit, dict(_translator("b", "a"))).names))


def _branch(name: str) -> Pairs:
    yield from _within(f"{name}.layers.0", f"{name}_enc", _stem())
    yield from _within(f"{name}.layers", f"{name}_enc.model.3", _residuals(1))
    yield from _within(f"{name}.layers.5", f"{name}_dec", _upsampler(0))


def _lighting_branch() -> Pairs:
    yield from _within("illumination.light_encoder", "lighting", _stem())
    yield "illumination.light_code", "lighting.light_mlp.fc"
    yield from _within("illumination.stem", "illumination_enc", _stem())
    yield from _within("illumination.decoder", "illumination_dec", _upsampler(0))
    for n in range(4):
        ours, theirs = f"illumination.blocks.{n}", f"lightingRes.resblocks.{n}"
        yield f"{ours}.norm", f"{theirs}.norm"
        for half in 0, 1:
            yield f"{ours}.convs.{half}", f"{theirs}.conv_{half + 1}"
            yield f"{ours}.transfers.{half}.light.0", f"{theirs}.lt_{half + 1}.light_mlp.fc"
            yield f"{ours}.transfers.{half}.split.0", f"{theirs}.lt_{half + 1}.rgb_model.conv"
            yield f"{ours}.transfers.{half}.split.1", f"{theirs}.lt_{half + 1}.rgb_model.norm"


_PCT_GATES = {"background": "background_gate", "leaf.0": "foreground_gate", "mixed": "mix_gate"}


def _pctnet() -> Pairs:
    def double_conv(block: str = "convs.block", first: int = 0) -> Pairs:
        return ((f"{first + half}.{part}", f"{block}.{half}.block.{part}") for half in (0, 1) for part in (0, 1))

    for n in range(4):
        yield from _within(f"encoder.{n}", f"encoder.{'blocks_connected.' * (n >= 2)}block{n}", double_conv())
    for n in range(3):
        yield f"reduce.{n}.0", f"decoder.up_blocks.{n}.upconv.1.block.0"
        yield from _within(f"decoder.{n}", f"decoder.up_blocks.{n}", double_conv())
    attention = "decoder.up_blocks.2.attention"
    yield "attention", f"{attention}.mask_blurring"
    yield from _within("attention.leaf", attention, double_conv("learning_block", 1))
    for ours, theirs in _PCT_GATES.items():
        for n in 0, 2:
            yield f"attention.{ours}.weigh.{n}", f"{attention}.{theirs}.attention_transform.{n}"
    yield "colour_head", "get_params"
    yield "blend_head", "decoder.conv_attention"
    yield "unused_head", "decoder.to_rgb"


def _swap_joins(tensors: dict[str, Tensor]) -> None:
    """Swap the halves of every axis that runs over a join: the authors' PCT-Net puts the skip first, and ours last."""

    def swap(key: str, axis: int, joins: int = 1) -> None:
        tensors[key] = tensors[key].unflatten(axis, (joins, 2, -1)).flip(axis + 1).flatten(axis, axis + 2)

    for key in "decoder.0.0.0", "decoder.1.0.0", "decoder.2.0.0", "attention.leaf.1.0":
        swap(f"{key}.weight", 1)
    for key in "0.weight", "1.weight", "1.bias", "1.running_mean", "1.running_var":
        swap(f"attention.leaf.2.{key}", 0)
    for gate in _PCT_GATES:
        swap(f"attention.{gate}.weigh.0.weight", 1, joins=2)  # it reads the channels' means, then their maxima
        swap(f"attention.{gate}.weigh.2.weight", 0)
        swap(f"attention.{gate}.weigh.2.bias", 0)


# Where a name has several layouts, the files show which one they are in.
LAYOUTS = {
    "dovenet": [_dovenet(DoveNet), _dovenet(BatchNormDoveNet)],
    "dovenet-released": [_dovenet(BatchNormDoveNet)],
    "rainnet": [Layout(RainNet, dict(_rainnet()))],
    "bargainnet": [_bargainnet()],
    "intrinsic": [Layout(Intrinsic, dict([*_branch("reflectance"), *_branch("illumination")]))],
    "intrinsic-light": [Layout(IntrinsicLight, dict([*_branch("reflectance"), *_lighting_branch()]))],
    "pctnet": [Layout(PctNet, dict(_pctnet()), adjust=_swap_joins)],
    "cyclegan": [Layout(CycleGan, dict(_resnet(25)))],
    "leafgan": [Layout(LeafGan, dict(_resnet(25)))],
    "cut": [Layout(Cut, dict(_resnet(29)), frozenset({"model.21.filt", "model.25.filt"}))],  # bilinear doubling
    "unit": [_unit()],
}

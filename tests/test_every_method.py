"""Runs over the registry, so a method is tested by being listed."""

import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from bench.data.files.images import resize
from bench.device import to_input
from bench.models.method import Batch, Scale
from bench.registry import METHODS
from bench.runs.efficiency import size_of
from bench.speed.plain import plain_step
from bench.training.checkpoint import TrainingRecord, save_model
from bench.training.loop import start
from bench.training.step import GraphedStep, Step
from tests.helpers import CPU, ROOT, leaf, needs_cuda

SMALL = Scale(size=32, width=0.125)
TRAINED = [name for name, method_class in METHODS.items() if method_class.recipe]

# Parameters and GFLOPs of the authors' released networks.
PUBLISHED = {
    "unet": (54_410_627, 12.130),
    "unet-gate": (54_755_587, 13.741),
    "improved-dovenet": (54_453_635, 12.130),
    "dovenet": (54_755_587, 13.741),
    "bargainnet": (58_695_700, 16.248),
    "rainnet": (54_759_043, 13.707),
    "intrinsic": (12_854_150, 207.618),
    "intrinsic-light": (27_770_446, 333.817),
    "cyclegan": (11_378_179, 99.103),
    "leafgan": (11_378_179, 99.103),
    "cut": (11_378_179, 128.256),
    "unit": (11_140_483, 142.053),
    "dualgan": (30_627_907, 7.106),
    "pctnet": (2_185_736, 29.809),
}
PARTS = [
    ("dovenet", "critics.0", 8_630_913),
    ("dovenet", "critics.1", 9_156_225),
    ("rainnet", "critics", 17_787_138),
    ("bargainnet", "net.extractor", 3_919_376),
    ("cyclegan", "critics.0", 2_764_737),
    ("cut", "critic", 2_764_737),
    ("cut", "heads", 560_384),
    ("unit", "net.encode", 5_385_856),
    ("unit", "target_critic", 8_271_171),
    ("dualgan", "target_critic", 3_949_441),
]


def batch_of(count, device=CPU, size=32):
    leaves = [leaf(seed, diseased=True) for seed in range(count)]
    target = to_input(np.stack([resize(x.photo, size) for x in leaves]), device)
    mask = to_input(np.stack([resize(x.mask, size) for x in leaves]), device)
    return Batch(torch.where(mask > 0, 0.6 * target - 0.3, target), mask, target, mask)


@pytest.mark.parametrize("name", PUBLISHED)
def test_sizes_are_the_published_ones(name):
    params, gflops = PUBLISHED[name]
    assert size_of(METHODS[name]) == {"params": params, "gflops": pytest.approx(gflops, rel=1e-3)}


@pytest.mark.parametrize(("name", "part", "params"), PARTS)
def test_training_networks_have_the_published_sizes(name, part, params):
    with torch.device("meta"):
        method = METHODS[name](Scale())
        method.start_training()
    assert sum(p.numel() for p in method.get_submodule(part).parameters()) == params


@pytest.mark.parametrize("name", ["leaftone", "leaftone-color"])
def test_leaftone_is_small(name):
    assert 0 < size_of(METHODS[name])["params"] < 1_000_000


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("name", TRAINED)
def test_every_weight_gets_a_gradient(name, count):
    method, optimizers = start(METHODS[name], Scale(size=64, width=0.125), CPU, 0)
    step, reached = Step(method, optimizers, CPU), set()
    for _ in range(3):  # heads that start at zero pass nothing back at first
        assert step(batch_of(count, size=64), 0.1).isfinite().all()
        reached |= {key for key, p in method.named_parameters() if p.grad is not None and p.grad.any()}
    optimised = {id(p) for optimizer in optimizers for group in optimizer.param_groups for p in group["params"]}
    for key, parameter in method.named_parameters():
        dead = "unused_head" in key or (name == "dualgan" and (".encoder.5." in key or ".decoder.0." in key))
        if parameter.requires_grad and not dead:
            assert id(parameter) in optimised, key
            assert key in reached or (key.endswith("bias") and parameter.grad is not None), key


@pytest.mark.parametrize("name", TRAINED)
def test_its_leading_loss_falls_on_a_fixed_batch(name):
    step, batch = Step(*start(METHODS[name], SMALL, CPU, 0), CPU), batch_of(2)
    losses = [float(step.update(batch)[0]) for _ in range(16)]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])


@pytest.mark.parametrize("name", TRAINED)
def test_a_leaf_that_vanishes_or_fills_the_frame_gives_finite_losses(name):
    image, mask, target, _ = batch_of(3, size=40)
    mask[0], mask[1], mask[2] = 0, 0, 1
    mask[1, 0, 5, 5] = 1
    method, optimizers = start(METHODS[name], Scale(size=40, width=0.125), CPU, 0)
    assert Step(method, optimizers, CPU)(Batch(image, mask, target, mask), 0).isfinite().all()
    output = method.eval()(image, mask)
    assert output.shape == image.shape
    assert output.isfinite().all()


@pytest.mark.parametrize("name", TRAINED)
def test_the_fast_path_agrees_with_the_plain_one(name):
    """In float32 the first step's losses are the same."""
    batch = batch_of(2)
    plain = plain_step(METHODS[name], SMALL, CPU)(Batch(*(x.contiguous() for x in batch)))
    method, _ = start(METHODS[name], SMALL, CPU, 0)
    tolerance = {"rel": 0.1 if name == "unit" else 2e-3, "abs": 2e-3}  # UNIT draws its noise in memory order
    fast = method.step(method.augment(batch, 0.0))
    assert {k: v.item() for k, v in fast.items()} == pytest.approx({k: v.item() for k, v in plain.items()}, **tolerance)


@pytest.mark.parametrize("name", TRAINED)
def test_mixed_precision_changes_the_output_by_a_small_share_of_what_the_network_does(name):
    step, batch = Step(*start(METHODS[name], SMALL, CPU, 0), CPU), batch_of(2)
    for _ in range(3):  # some networks start as the identity
        step(batch, 0.1)
    with torch.no_grad():
        exact = step.method.eval()(batch.image, batch.mask)
        with torch.autocast("cpu", torch.bfloat16):
            error = (step.method(batch.image, batch.mask) - exact).abs().mean()
    assert 0 < error < 0.1 * min((exact - batch.image).abs().mean(), exact.std())


def test_no_method_is_another_under_a_new_name():
    """Two that differ only in their recipe's batch or length still count as one."""
    signatures = {}
    for name in TRAINED:
        step = Step(*start(METHODS[name], SMALL, CPU, 0), CPU)
        torch.manual_seed(1)
        losses = [round(x, 5) for _ in range(2) for x in step(batch_of(2), 0).tolist()]
        assert signatures.setdefault(tuple(losses), name) == name


def test_predictions_survive_saving_and_loading_in_a_fresh_process(tmp_path):
    batch, expected = batch_of(2), {}
    for name in TRAINED:
        method, optimizers = start(METHODS[name], SMALL, CPU, 0)
        Step(method, optimizers, CPU)(batch, 0.1)
        save_model(tmp_path / name, method.eval(), TrainingRecord())
        expected[name] = method(batch.image, batch.mask)
    save_file({"image": batch.image.contiguous(), "mask": batch.mask}, tmp_path / "in")
    script = f"""
import sys, torch
from safetensors.torch import load_file, save_file
from bench.registry import METHODS
from bench.training.checkpoint import Checkpoint
folder = sys.argv[1]
methods = {{x: Checkpoint.open(f"{{folder}}/{{x}}").load(METHODS[x]) for x in {TRAINED}}}
outputs = {{x: method(**load_file(f"{{folder}}/in")).contiguous() for x, method in methods.items()}}
save_file(outputs, f"{{folder}}/out")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=ROOT, check=True)
    torch.testing.assert_close(load_file(tmp_path / "out"), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", TRAINED)
def test_what_it_would_compile_exists(name):
    method, _ = start(METHODS[name], SMALL, CPU, 0)
    assert all(callable(attrgetter(part)(method)) for part in method.compiled)


@needs_cuda
@pytest.mark.parametrize("name", TRAINED)
def test_a_step_on_a_gpu_never_waits_for_it(name):
    cuda = torch.device("cuda")
    step, batch = Step(*start(METHODS[name], SMALL, cuda, 0), cuda), batch_of(2, cuda)
    step(batch, 0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = step(batch, 0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


@needs_cuda
@pytest.mark.parametrize("name", [name for name in TRAINED if METHODS[name].recipe.replayable])
def test_a_cuda_graph_trains_as_eager_steps_do(name):
    cuda, leading = torch.device("cuda"), []
    for method_class in Step, GraphedStep:
        step = method_class(*start(METHODS[name], SMALL, cuda, 0), cuda)
        leading.append([float(step(batch_of(2, cuda), n / 12)[0]) for n in range(12)])
    assert step.recording is not None
    assert leading[1] == pytest.approx(leading[0], rel=0.1)

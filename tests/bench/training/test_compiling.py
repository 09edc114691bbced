from types import SimpleNamespace

import pytest
import torch

from bench.models.method import Scale
from bench.registry import METHODS
from bench.training import loop
from bench.training.budget import Budget
from bench.training.compiling import should_compile
from bench.training.data import TrainingData
from bench.training.step import GraphedStep
from tests.helpers import CPU, needs_cuda

SMALL = Scale(size=32, width=0.125)  # too shallow for dropout, whose random numbers the compiler changes
CUDA = torch.device("cuda")


def use_backend(monkeypatch, backend):
    """Trace as usual, but spare the minutes that building kernels takes."""
    real = torch.compile
    monkeypatch.setattr(torch, "compile", lambda f, dynamic, options: real(f, dynamic=dynamic, backend=backend))


def eager_and_compiled_losses(name, data, steps):
    losses = []
    for compiled in False, True:
        step = loop.build_step(METHODS[name], SMALL, data, 0, compiled=compiled)
        batches = data.batches(METHODS[name].recipe.batch, 0)
        torch.manual_seed(0)
        with torch.compiler.set_stance("fail_on_recompile"):  # which would count as training
            losses.append(torch.stack([step(next(batches), n / steps) for n in range(steps)]))
    return losses


# Later, GANs amplify rounding. DualGAN's 1×1 bottleneck, which normalises to nothing but rounding, does so at once.
@pytest.mark.parametrize(("name", "steps"), [("dovenet", 2), ("cut", 2), ("dualgan", 1)])
def test_compiled_losses_are_the_eager_ones(prepared, monkeypatch, capsys, name, steps):
    use_backend(monkeypatch, "aot_eager")
    monkeypatch.setattr("bench.device.has_bfloat16", lambda _: False)
    eager, compiled = eager_and_compiled_losses(name, TrainingData(prepared, CPU), steps)
    torch.testing.assert_close(compiled, eager, rtol=2e-3, atol=2e-3)
    assert "without compiling" not in capsys.readouterr().out


@needs_cuda
@pytest.mark.parametrize("name", ["improved-dovenet", "rainnet", "cyclegan", "pctnet"])
def test_compiled_losses_are_the_eager_ones_under_a_cuda_graph(prepared, capsys, name):
    eager, compiled = eager_and_compiled_losses(name, TrainingData(prepared, CUDA), GraphedStep.warm_up + 1)
    torch.testing.assert_close(compiled[:, 0], eager[:, 0], rtol=0.05, atol=0)
    assert "trains without" not in capsys.readouterr().out


def test_a_compiler_that_fails_halfway_through_a_step_leaves_an_eager_training(prepared, monkeypatch, capsys):
    def compile_but_for_the_backward_pass(function, **_):
        def run(*arguments):
            output = function(*arguments)
            if output.dim() == 4:  # the generator's, which comes after the critics have been updated
                output.register_hook(lambda _: 1 / 0)
            return output

        return run

    arguments = METHODS["dovenet"], SMALL, TrainingData(prepared, CPU), Budget(2, "steps"), 1
    eager, _ = loop.train(*arguments)
    monkeypatch.setenv("LEAFBENCH_COMPILE", "1")
    monkeypatch.setattr(torch, "compile", compile_but_for_the_backward_pass)
    torch.testing.assert_close(loop.train(*arguments)[0].state_dict(), eager.state_dict(), rtol=0, atol=0)
    assert "dovenet trains without compiling: division by zero" in capsys.readouterr().out


def test_compiling_is_not_training_time(prepared, monkeypatch):
    clock = {"now": 0.0}
    monkeypatch.setenv("LEAFBENCH_COMPILE", "1")
    monkeypatch.setattr(loop, "compile_networks", lambda *_: clock.update(now=100.0))
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: clock["now"]))
    _, progress = loop.train(METHODS["unet"], SMALL, TrainingData(prepared, CPU), Budget(2, "steps"), 1)
    assert (clock["now"], progress.seconds) == (100, 0)


@pytest.mark.parametrize(
    ("name", "device", "seconds", "setting", "expected"),
    [
        ("dovenet", CUDA, 360, "", True),
        ("dovenet", CUDA, 60, "", False),
        ("dovenet", CUDA, 360, "0", False),
        ("dovenet", CPU, 360, "", False),
        ("dovenet", CPU, 1, "1", True),
        ("leaftone", CUDA, 360, "1", False),
    ],
)
def test_only_a_long_training_on_a_gpu_compiles(monkeypatch, name, device, seconds, setting, expected):
    monkeypatch.setenv("LEAFBENCH_COMPILE", setting)
    assert should_compile(METHODS[name], device, lambda: seconds) is expected

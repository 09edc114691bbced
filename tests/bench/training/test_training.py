import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from bench.data.sources.classes import ClassPair
from bench.device import pick_device
from bench.errors import UserError
from bench.models.method import Scale
from bench.registry import METHODS
from bench.training import loop
from bench.training.budget import Budget
from bench.training.checkpoint import Checkpoint, TrainingRecord, save_model
from bench.training.data import TrainingData
from bench.training.resume import saved_progress
from bench.training.step import Step
from tests.helpers import CPU

SMALL = Scale(size=32, width=0.125)


@pytest.mark.parametrize("name", ["dovenet", "cyclegan", "dualgan", "leaftone"])
def test_a_resumed_training_ends_with_the_same_weights(prepared, tmp_path, monkeypatch, name):
    method_class = METHODS[name]
    data = TrainingData(
        prepared, CPU, ClassPair("healthy", "septoria") if method_class.track == "translation" else None
    )
    unbroken, _ = loop.train(method_class, SMALL, data, Budget(6, "steps"), 1)

    def save_then_stop(*arguments, save=loop.save_state):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "save_state", save_then_stop)
    for steps in range(1, 6):
        with pytest.raises(KeyboardInterrupt):
            loop.train(method_class, SMALL, data, Budget(6, "steps"), 1, tmp_path)
        assert saved_progress(tmp_path).steps == steps
    resumed, _ = loop.train(method_class, SMALL, data, Budget(6, "steps"), 1, tmp_path)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


def test_the_schedule_spans_any_budget(prepared):
    assert Budget(2, "minutes").spent(999, 30, 10) == Budget(40, "steps").spent(10, 999, 10) == 0.25
    assert Budget(4, "epochs").spent(10, 999, 10) == 0.25
    method, optimizers = loop.start(METHODS["improved-dovenet"], SMALL, CPU, 0)
    step, batch = Step(method, optimizers, CPU), next(TrainingData(prepared, CPU).batches(1, 0))
    for spent, rate in (0.25, 2e-4), (0.75, 1e-4):
        step(batch, spent)
        assert [x.param_groups[0]["lr"] for x in optimizers] == pytest.approx([rate, rate])


def test_streamed_batches_equal_resident_ones_and_an_epoch_sees_each_training_composite(prepared, monkeypatch):
    resident = TrainingData(prepared, CPU)
    monkeypatch.setattr("bench.training.data.free_memory", lambda _: 0)
    streamed = TrainingData(prepared, CPU)
    assert (resident.resident, streamed.resident) == (True, False)
    count = len(prepared.composites("train"))
    batch = next(streamed.batches(count, seed=3, first_step=2))
    torch.testing.assert_close(batch, next(resident.batches(count, seed=3, first_step=2)))
    assert len(np.unique(batch.image.flatten(1), axis=0)) == count
    assert torch.equal(batch.image * (1 - batch.mask), batch.target * (1 - batch.mask))


@pytest.mark.parametrize("change", [{"model": "dovenet"}, {"width": 0.25}, {"size": 64}, None])
def test_weights_that_do_not_fit_are_an_error(tmp_path, change):
    save_model(tmp_path, METHODS["unet"](SMALL), TrainingRecord())
    config = tmp_path / "config.json"
    if change:
        config.write_text(json.dumps(json.loads(config.read_text()) | change))
    else:
        (tmp_path / "model.safetensors").write_bytes(b"torn")
    with pytest.raises(UserError, match="do not match"):
        (checkpoint := Checkpoint.open(tmp_path)).load(METHODS[checkpoint.model])


def test_a_budget_in_minutes_holds_on_a_device_that_the_loop_runs_ahead_of(prepared, monkeypatch):
    """The loop queues a step in a millisecond, and the simulated device takes a second over it."""
    clock = SimpleNamespace(host=0.0, device=0.0)

    def queue_step(self, batch):
        clock.host += 0.001
        clock.device = max(clock.device, clock.host) + 1
        self.loss_names = ["l1"]
        return torch.zeros(1)

    def record_event(_):
        done = clock.device
        return lambda: setattr(clock, "host", max(clock.host, done))

    monkeypatch.setattr(Step, "update", queue_step)
    monkeypatch.setattr(loop, "record_event", record_event)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: clock.host))
    _, progress = loop.train(METHODS["unet"], SMALL, TrainingData(prepared, CPU), Budget(0.5, "minutes"), 1)
    assert progress.steps == 31


def test_an_apple_gpu_is_accepted_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert pick_device("MPS").type == "mps"
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(UserError, match="no Apple GPU"):
        pick_device("mps")

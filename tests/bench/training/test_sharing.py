import threading
import time

import pytest
import torch

from bench.models.method import Scale
from bench.registry import METHODS
from bench.runs import schedule
from bench.runs.jobs import Job
from bench.training import loop
from bench.training.budget import Budget
from bench.training.data import TrainingData
from bench.training.sharing import let_others_run, share_device
from tests.helpers import CPU, needs_cuda

SMALL = Scale(size=32, width=0.125)
NAMES = ["dovenet", "bargainnet", "intrinsic"]  # each takes random numbers in every step


def wait_briefly():
    time.sleep(0.005)


def trainer(data):
    return lambda name: (name, loop.train(METHODS[name], SMALL, data, Budget(8, "steps"), 1))


def test_jobs_that_share_a_device_end_with_the_weights_that_they_get_alone(prepared, monkeypatch):
    train, threads = trainer(TrainingData(prepared, CPU)), []
    alone = dict(map(train, NAMES))
    monkeypatch.setattr(loop, "record_event", lambda _: threads.append(threading.get_ident()) or wait_briefly)
    for name, (method, _) in share_device(train, NAMES, CPU, 2):
        torch.testing.assert_close(method.state_dict(), alone.pop(name)[0].state_dict(), rtol=0, atol=0)
    assert not alone
    assert len(set(threads[:9])) == 2  # the second began before the first had ended


@needs_cuda
def test_jobs_that_share_a_gpu_have_the_losses_that_they_have_alone(prepared):
    train = trainer(TrainingData(prepared, cuda := torch.device("cuda")))
    for name, (_, shared) in list(share_device(train, NAMES, cuda, 3)):
        alone = train(name)[1][1]
        assert [x["l1"] for x in shared.curve] == pytest.approx([x["l1"] for x in alone.curve], rel=0.1)


def test_an_interruption_stops_the_jobs_that_run_and_those_that_wait():
    began = []

    def work(number):
        began.append(number)
        while number:
            let_others_run(wait_briefly)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(share_device(work, range(5), CPU, 2))
    assert max(began) < 3


def test_only_small_jobs_with_a_budget_in_steps_or_epochs_share(tmp_path, monkeypatch):
    def job(name, unit):
        return Job(root=tmp_path, method=name, track=METHODS[name].track, scale=SMALL, budget=unit and Budget(1, unit))

    def execute(job, device):
        return job.model, threading.current_thread() is not threading.main_thread()

    monkeypatch.setattr(schedule, "jobs_per_device", lambda _: 2)
    monkeypatch.setattr(schedule, "execute", execute)
    units = {"dovenet": "steps", "cut": "epochs", "unit": "minutes", "rainnet": "steps", "composite": None}
    shared = dict(schedule.run_jobs([job(*pair) for pair in units.items()], CPU))
    assert shared == {name: name in ("dovenet", "cut") for name in units}

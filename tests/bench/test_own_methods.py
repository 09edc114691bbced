"""A user's method lives in the user's file, and is written in ordinary PyTorch."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import bench
from bench import registry
from bench.data.files.images import read_photo
from bench.study.create import create_study
from bench.training import loop
from bench.training.budget import Budget
from bench.training.checkpoint import Checkpoint, TrainingRecord, save_model
from bench.training.data import TrainingData
from bench.training.predict import Predictor
from tests.conftest import RUN
from tests.helpers import CPU, ROOT, leaf
from tests.helpers import bench as command

MINE = """
import bench
from neighbour import FACTOR

class Dim(bench.Method):
    name = "dim"

    def forward(self, image, mask):
        return image * FACTOR

class Blot(bench.Synthesizer):
    name = "blot"

    def synthesize(self, host, donors, rng):
        photo, blot = host.photo.copy(), host.mask & (rng.random(host.mask.shape) < 0.2)
        photo[blot] = 255, 0, 255
        return bench.SyntheticImage(photo, host.mask, blot)
"""


class Ordinary(bench.Method):
    name = "ordinary"
    recipe = bench.Recipe(batch=2, epochs=1)

    def __init__(self, scale):
        super().__init__(scale)
        self.frozen = nn.Conv2d(3, 3, 3, padding=1).requires_grad_(False)
        self.net = nn.Sequential(nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 1))
        self.net[1].weight = self.net[0].weight
        self.net.register_buffer("gain", torch.tensor(0.5), persistent=False)
        self.shift = torch.full((3, 1, 1), 0.1)

    def forward(self, image, mask):
        x = self.net(self.frozen(image))
        return x.view(len(x), -1).view_as(image) * self.net.gain.item() + self.shift

    def start_training(self):
        self.optimizer = torch.optim.NAdam(self.parameters())
        return [self.optimizer]

    def step(self, batch):
        loss = (self(batch.image, batch.mask) - batch.target).abs().mean()
        bench.descend(self.optimizer, loss)
        return {"l1": loss.item()}


@pytest.fixture
def mine(tmp_path):
    (folder := tmp_path / "My Code").mkdir()
    (folder / "neighbour.py").write_text("FACTOR = 0.5")
    (folder / "Mine.py").write_text(MINE)
    return folder / "Mine.py"


def test_one_class_in_a_file_is_enough_for_every_table_and_command(mine, prepared, photos, tmp_path):
    models = f"{mine}:Dim,{mine}:Blot"
    command("run", "--data", prepared.root, "--out", tmp_path / "run", "--models", models, "--profile", "quick")
    for table in "harmonization", "translation", "diversity", "efficiency":
        assert "\ndim," in (text := (tmp_path / f"run/{table}.csv").read_text()) and "failed" not in text
        assert table == "harmonization" or "\nblot," in text

    study = create_study(tmp_path / "run", tmp_path / "study", models=[f"{mine}:Blot"], count=1)
    blotted = {
        x.truth: (read_photo(study.root / "images" / x.image) == [255, 0, 255]).all(2).any() for x in study.items
    }
    assert blotted == {"generated": True, "real": False}
    assert "blot" in set(bench.generate(photos, 1, tmp_path / "images", model=f"{mine}:Blot")["mode"])

    with pytest.raises(bench.UserError, match="--method"):
        bench.harmonizer(tmp_path / "run/models/dim")
    dimmed = bench.harmonizer(tmp_path / "run/models/dim", method=f"{mine}:Dim")(leaf(1).photo, leaf(1).mask)
    assert np.abs(dimmed - (leaf(1).photo + 127.5) / 2)[leaf(1).mask].mean() < 3


def test_a_class_from_python_trains_saves_and_is_measured(tiny_set, tmp_path):
    tables = bench.run(tiny_set.root, tmp_path, models=[Ordinary], **RUN).tables
    assert tables["harmonization"][["model", "images_seen"]].to_numpy().tolist() == [["ordinary", 4]]
    assert tables["efficiency"][["params", "gflops"]].iloc[0].tolist() == [99, pytest.approx(2 * 99 * 256**2 / 1e9)]
    assert tables["efficiency"]["latency_ms"][0] > 0


def test_ordinary_layers_survive_resuming_saving_and_predicting(tiny_set, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    arguments = Ordinary, bench.Scale(size=32), TrainingData(tiny_set, CPU), Budget(3, "steps"), 1, tmp_path
    (method, _), (resumed, _) = loop.train(*arguments), loop.train(*arguments)
    save_model(tmp_path, resumed, TrainingRecord())
    loaded, image = Checkpoint.open(tmp_path).load(Ordinary), torch.rand(1, 3, 8, 8)
    Predictor(method, CPU)(leaf(1).photo, leaf(1).mask)
    assert method.net[0].weight.requires_grad and loaded.net[0].weight is loaded.net[1].weight
    torch.testing.assert_close(loaded(image, None), method(image, None), atol=0, rtol=0)


def test_a_checkpoint_cannot_name_code(mine, tmp_path):
    mine.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    save_model(tmp_path, Ordinary(bench.Scale()), TrainingRecord())
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model": f"{mine}:Dim"}))
    with pytest.raises(bench.UserError, match="not a built-in"):
        bench.harmonizer(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_module_and_an_entry_point_name_a_method(mine, monkeypatch, request):
    (package := mine.with_name("mine-1.dist-info")).mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[leafbench.methods]\ndim = Mine:Dim\n")
    monkeypatch.syspath_prepend(mine.parent)
    registry._plug_ins.cache_clear()
    request.addfinalizer(registry._plug_ins.cache_clear)
    assert registry.get_method("dim") is registry.get_method("Mine:Dim")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("Dim = 3", "not a subclass"),
        ("class Dim(bench.Method): ...", "needs a `name`"),
        ("class Dim(bench.Method): name = '../x'", "needs a `name`"),
        ("class Dim(bench.Method): name = 'unet'", "built-in"),
    ],
)
def test_a_faulty_file_is_explained(mine, code, message):
    mine.write_text(f"import bench\n{code}")
    with pytest.raises(bench.UserError, match=message):
        registry.get_method(f"{mine}:Dim")


@pytest.mark.usefixtures("no_efficiency")
def test_the_documented_method_learns(tiny_set, tmp_path):
    (file := tmp_path / "mine.py").write_text(
        (ROOT / "docs/examples/researcher.md").read_text().split("```python\n")[1].split("```")[0]
    )
    report = bench.run(tiny_set.root, tmp_path / "run", models=[f"{file}:TinyResidual"], **RUN | {"steps": 60})
    losses = np.loadtxt(tmp_path / "run/models/tiny-residual/seed-42/losses.csv", delimiter=",", skiprows=1)[:, 2]
    assert not report.failures
    assert losses[-5:].mean() < 0.7 * losses[:5].mean()

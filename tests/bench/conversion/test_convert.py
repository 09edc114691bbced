"""The authors' layouts and outputs are JSON files in `authors-checkpoints`, beside the field photos."""

import json
import math
import zlib

import numpy as np
import pytest
import torch

from bench.conversion.convert import convert, load_method
from bench.conversion.layouts import LAYOUTS
from bench.device import to_input
from bench.errors import UserError
from bench.generation.choice import choose_model
from bench.registry import METHODS
from bench.runs.run import run
from bench.training.checkpoint import Checkpoint
from tests.helpers import CPU, bench, contents

PHOTO = np.random.RandomState(0).randint(0, 256, (16, 16, 3)).astype(np.uint8).repeat(16, 0).repeat(16, 1)
MASK = np.zeros((256, 256), bool)
MASK[64:192, 48:208] = True


def seeded(key, shape, fixed):
    if key in fixed:
        return torch.tensor(fixed[key]).expand(shape).clone()
    x = torch.from_numpy(np.random.RandomState(zlib.crc32(key.encode())).standard_normal(shape)).float()
    if len(shape) > 1:
        return x / math.prod(shape[1:]) ** 0.5
    if key.endswith("running_var"):
        return 1 + 0.1 * x.abs()
    return key.endswith(("weight", "gamma")) + 0.1 * x


def save_as_the_authors_do(layout, folder):
    tensors = {key: seeded(key, shape, layout["fixed"]) for key, shape in layout["tensors"].items()}

    def under(prefix):
        return {key.removeprefix(f"{prefix}."): x for key, x in tensors.items() if key.startswith(f"{prefix}.")}

    files = {file: under(file) for file in layout["files"] if under(file)}
    for file, state in (files or {"net.pt": {"a": under("a"), "b": under("b")} if under("a") else tensors}).items():
        torch.save(state, folder / file)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_converted_network_gives_its_authors_outputs(field_photos, tmp_path, name):
    if not (file := field_photos.parent / "authors-checkpoints" / f"{name}.json").exists():
        pytest.skip("there is no authors-checkpoints folder beside the field photos")
    layout, model = json.loads(file.read_text()), name.removesuffix("-released")
    out = convert(model, save_as_the_authors_do(layout, tmp_path), tmp_path / "out")
    method, expected = Checkpoint.open(out).load(METHODS[model]), layout["expected"]
    values = np.array(expected["variants"]["single_image_statistics"] if name == "bargainnet" else expected["values"])
    compared, points = expected["inside"] if method.harmonizes else slice(None), tuple(np.array(expected["points"]).T)
    with torch.no_grad():
        output = (method(to_input(PHOTO[None], CPU), to_input(MASK[None], CPU))[0].permute(1, 2, 0) + 1) * 127.5
    assert np.abs(output.numpy()[points] - values)[compared].max() < 0.05
    assert np.abs(choose_model(out, CPU).predictor(PHOTO, MASK)[points] - values)[compared].max() < 0.55  # in 8 bits


def tensors_of(name):
    layout = LAYOUTS[name][0]
    return {theirs: seeded(theirs, layout.shapes[ours], {}) for theirs, ours in layout.names.items()}


@pytest.fixture(scope="module")
def pctnet():
    return tensors_of("pctnet")


def saved(state, path, **options):
    torch.save(state, path, **options)
    return path


@pytest.mark.parametrize(
    ("container", "options"),
    [
        (lambda state: {f"module.{key}": x for key, x in state.items()}, {}),
        (lambda state: {"state_dict": state, "epoch": 3}, {}),
        (lambda state: {key: x.double() for key, x in reversed(state.items())}, {}),
        (lambda state: state | {"encoder.norm.running_mean": torch.ones(3)}, {"_use_new_zipfile_serialization": False}),
    ],
)
def test_every_way_of_saving_gives_the_same_weights(pctnet, tmp_path, container, options):
    files = saved(pctnet, tmp_path / "plain.pth"), saved(container(pctnet), tmp_path / "other.pth", **options)
    torch.testing.assert_close(*(load_method("pctnet", [file]).state_dict() for file in files), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"get_params.bias": None}, "Missing:\n  get_params.bias"),
        ({"head.weight": torch.ones(1)}, "Extra:\n  head.weight"),
        ({"get_params.bias": torch.ones(9)}, r"get_params.bias is \[9\], not \[12\]"),
        ({"get_params.bias": torch.full([12], torch.nan)}, "diverged:\n  get_params.bias"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named_and_nothing_is_written(pctnet, tmp_path, change, message):
    file = saved({key: x for key, x in (pctnet | change).items() if x is not None}, tmp_path / "net.pth")
    with pytest.raises(UserError, match=message):
        convert("pctnet", file, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_wrong_files_are_explained(pctnet, tmp_path):
    file = saved(pctnet, tmp_path / "net.pth")
    (torn := tmp_path / "torn.pth").write_bytes(file.read_bytes()[:1000])
    for name, files, message in [
        ("rainnet", file, "They are those of pctnet"),
        ("pct-net", file, "Did you mean 'pctnet'"),
        ("pctnet", [file, file], "one network at a time"),
        ("bargainnet", saved({"weight": torch.ones(1)}, tmp_path / "g.pth"), "the extractor's"),
        ("pctnet", torn, "not fully downloaded"),
        ("pctnet", saved(torch.nn.Linear(1, 1), tmp_path / "whole.pth"), "whole pickled model"),
        ("pctnet", saved([torch.ones(1)], tmp_path / "list.pth"), "not a state dict"),
        ("pctnet", tmp_path, "is a folder"),
    ]:
        with pytest.raises(UserError, match=message):
            convert(name, files, tmp_path / "out")


def test_no_folder_or_other_model_is_overwritten(pctnet, tmp_path):
    file, other = saved(pctnet, tmp_path / "a.pth"), saved({k: x / 2 for k, x in pctnet.items()}, tmp_path / "b.pth")
    before = contents(out := convert("pctnet", file, tmp_path / "out"))
    with pytest.raises(UserError, match="holds other files"):
        convert("pctnet", file, tmp_path)
    with pytest.raises(UserError, match="--overwrite"):
        convert("pctnet", other, out)
    assert contents(convert("pctnet", file, out)) == before
    assert contents(convert("pctnet", other, out, overwrite=True)) != before


@pytest.mark.usefixtures("no_efficiency")
def test_its_row_says_that_it_was_trained_elsewhere(pctnet, tiny_set, tmp_path):
    done = bench("convert", "pctnet", saved(pctnet, tmp_path / "net.pth"), "--out", tmp_path / "out")
    assert "--weights pctnet=" in done.stdout
    result = run(tiny_set.root, tmp_path / "run", models=[], weights={"pctnet": tmp_path / "out"}, device="cpu")
    row = result.tables["harmonization"].set_index("model").loc["pctnet"]
    assert "trained elsewhere" in row["note"]
    assert row.reindex(["recipe_share", "images_seen", "train_seconds"]).isna().all()

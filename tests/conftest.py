import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from bench.data.prepared.prepare import prepare
from bench.data.sources.sample import write_sample
from bench.runs.run import run
from bench.study.create import create_study
from bench.study.store import Study

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def empty_evidence_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", folder := str(tmp_path_factory.mktemp("assets")))
        patch.setenv("HF_ASSETS_CACHE", folder)
        yield


RUN = {"profile": "quick", "steps": 2, "device": "cpu"}
RUN_MODELS = ["composite", "color-match", "improved-dovenet", "leaftone", "unet", "cyclegan", "lesion-graft"]


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Drawn photos with masks: five of each class to test on."""
    return write_sample(tmp_path_factory.mktemp("photos"), {"healthy": 25, "septoria": 25})


@pytest.fixture(scope="session")
def few_photos(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("few"), {"healthy": 4, "rust": 4})


@pytest.fixture
def own_photos(few_photos, tmp_path):
    """A copy to change."""
    return Path(shutil.copytree(few_photos, tmp_path / "photos"))


@pytest.fixture(scope="session")
def prepared(photos, tmp_path_factory):
    return prepare(photos, tmp_path_factory.mktemp("set"), size=32)


@pytest.fixture(scope="session")
def tiny_set(few_photos, tmp_path_factory):
    """Two test photos: too few for the translation track, and quick to score."""
    return prepare(few_photos, tmp_path_factory.mktemp("tiny"), size=32)


@pytest.fixture(scope="session")
def finished(prepared, tmp_path_factory):
    """A run with all five tables. Tests must not change it."""
    return run(prepared.root, tmp_path_factory.mktemp("run"), models=RUN_MODELS, **RUN)


@pytest.fixture
def no_efficiency(monkeypatch):
    """Spares tests of other things a fresh process for each model."""
    monkeypatch.setattr("bench.runs.run.measure_efficiency", lambda *_: None)


@pytest.fixture(scope="session")
def field_photos():
    if not (folder := os.environ.get("LEAFBENCH_TEST_PHOTOS")):
        pytest.skip("LEAFBENCH_TEST_PHOTOS does not name the folder of field photos")
    return Path(folder)


@pytest.fixture(scope="session")
def blank_study(finished, tmp_path_factory):
    return create_study(finished.folder, tmp_path_factory.mktemp("study"), models=["leaftone", "lesion-graft"], count=4)


@pytest.fixture
def study(blank_study, tmp_path):
    """A copy to vote in."""
    return Study(shutil.copytree(blank_study.root, tmp_path / "study"))

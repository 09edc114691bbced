"""The real Hub client, against a stand-in on loopback."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from bench.data.files.images import encode
from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.folders import read_source
from bench.data.sources.hub import local_folder
from bench.errors import UserError
from tests.helpers import bench, leaf

COMMIT = "a" * 40


@pytest.fixture
def hub(monkeypatch, tmp_path):
    files, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(path := unquote(urlsplit(self.path).path))
            name = path.split("/resolve/")[-1].partition("/")[2]
            if "/lab/leaves" not in path:
                body = None
            elif "/tree/" in path:
                body = json.dumps(
                    [{"type": "file", "path": k, "size": len(v), "oid": digest(v)} for k, v in files.items()]
                )
            elif path.startswith("/api/"):
                body = json.dumps({"id": "lab/leaves", "sha": COMMIT, "siblings": [{"rfilename": k} for k in files]})
            else:
                body = files.get(name)
            self.send_response(404 if body is None else 200)
            body = body.encode() if isinstance(body, str) else body or b""
            for key, value in {
                "Content-Length": len(body),
                "ETag": f'"{digest(body)}"',
                "X-Repo-Commit": COMMIT,
            }.items():
                self.send_header(key, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / "assets"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", str(10**12))  # more than any socket's timer holds
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield files, requests
        server.shutdown()


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / ".unpacked"))


def digest(data):
    return hashlib.sha1(data).hexdigest()


def parquet(seeds):
    features = {"image": {"_type": "Image"}, "labels": {"names": ["../rust", "Healthy"], "_type": "ClassLabel"}}
    rows = [{"image": {"bytes": encode(leaf(n).photo, ".jpg"), "path": "same.jpg"}, "labels": n % 2} for n in seeds]
    table = pyarrow.Table.from_pylist(rows, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pyarrow.parquet.write_table(table, sink := pyarrow.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_a_data_set_of_folders_is_downloaded_once(hub, few_photos, tmp_path):
    files, requests = hub
    files |= {path.relative_to(few_photos).as_posix(): path.read_bytes() for path in few_photos.rglob("*.png")}
    bench("prepare", "hf://datasets/lab/leaves", "--out", tmp_path / "a", "--size", 32)
    requests.clear()
    bench("prepare", "hf://datasets/lab/leaves", "--out", tmp_path / "b", "--size", 32)
    assert not requests
    assert len(PreparedSet.open(tmp_path / "b").leaves()) == 8


def test_parquet_keeps_its_classes_and_splits_and_skips_the_zip_copies(hub, tmp_path):
    files, requests = hub
    files |= {f"data/{x}-00000-of-00001.parquet": parquet(range(4)) for x in ("train", "validation", "test")}
    files["data/train.zip"] = b"zip"
    script = "from bench.data.sources.hub import local_folder; print(local_folder('hf://datasets/lab/leaves'))"
    folder = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1]
    photos = read_source(local_folder(folder)).photos
    assert len(photos) == 12
    assert {(x.split, x.label()) for x in photos} == {
        (s, x) for s in ("train", "val", "test") for x in ("-rust", "Healthy")
    }
    assert not any(path.endswith(".zip") for path in requests)


CARD = b"---\nconfigs:\n- {config_name: raw, data_files: a/*}\n- config_name: augmented\n  data_files:\n"
CARD += b"  - {split: train, path: b/*}\n---\n"


@pytest.mark.parametrize(
    "names", [("raw/train/0000.parquet", "augmented/train/0000.parquet"), ("a/train_0.parquet", "b/train_0.parquet")]
)
def test_configs_are_never_pooled_and_a_revision_can_be_picked(hub, names):
    files, requests = hub
    files |= {names[0]: parquet(range(2)), names[1]: parquet(range(6))}
    files["README.md"] = CARD if names[0].startswith("a/") else b"# Leaves"
    script = """
from bench.data.sources.hub import local_folder
for ending in "/augmented", "@v2/raw", "":
    print(local_folder("hf://datasets/lab/leaves" + ending))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    folders = [Path(line) for line in done.stdout.splitlines() if not line.startswith("Downloading")]
    assert [[x.split for x in read_source(folder).photos] for folder in folders] == [["train"] * 6, ["train"] * 2]
    assert "several configs" in done.stderr and "hf://datasets/lab/leaves/raw" in done.stderr
    assert any("/v2" in path for path in requests)


def test_parquet_columns_are_chosen_by_name(tmp_path):
    pictures = [{"segmentation": encode(x.mask), "photo": encode(x.photo)} for x in map(leaf, range(2))]
    rows = [
        x | {"crop": "bean", "Disease": y, "split": z} for x, y, z in zip(pictures, "ab", ("dev", "test"), strict=True)
    ]
    for config in "raw", "augmented":
        (tmp_path / config).mkdir()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / config / "part-0.parquet")
    with pytest.raises(UserError, match="several configs"):
        read_source(tmp_path)
    found = read_source(tmp_path / "raw/part-0.parquet")
    assert [(x.label(), x.split) for x in found.photos] == [("b", "test"), ("a", "val")]
    assert (found.layout, found.classes_from) == ("Parquet", "the column `Disease`")
    assert np.array_equal(found.photos[1].leaves(), [leaf(0).mask])


def test_a_missing_data_set_is_named(hub, tmp_path):
    done = bench("prepare", "hf://datasets/lab/nothing", "--out", tmp_path / "a", check=False)
    assert "Cannot download hf://datasets/lab/nothing" in done.stderr


def test_weights_are_fetched_by_name_and_a_refusal_is_not_blamed_on_the_network(hub):
    files, requests = hub
    script = [sys.executable, "-c", "from bench.models.pretrained import fetch; print(fetch('lab/leaves'))"]
    files["config.json"] = b"{}"
    message = subprocess.run(script, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "Cannot download lab/leaves" in message and "404" in message and "network" not in message
    files["model.safetensors"] = b"weights"
    folder = Path(subprocess.check_output(script, text=True).strip())
    assert (folder / "model.safetensors").read_bytes() == b"weights"
    assert not any("/tree/" in path or path.startswith("/api/models") for path in requests)

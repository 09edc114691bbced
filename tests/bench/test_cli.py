import json
import os
import subprocess
import sys

import pytest

from bench.cli import main
from bench.cli.options import DEFAULT_FID_NETWORK
from bench.cli.utility import DEFAULT_CLASSIFIER
from bench.models.pretrained import DINO, INCEPTION
from bench.registry import METHODS
from tests.helpers import ROOT, bench


def test_help_imports_nothing_heavy():
    script = "import sys, bench.cli; print(*{'torch', 'gradio', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == ""
    assert (DEFAULT_FID_NETWORK, DEFAULT_CLASSIFIER) == (INCEPTION, DINO)


def test_a_run_needs_no_gradio():
    script = "import sys, bench.runs.run, bench.runs.score_translation; print('gradio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "False"


def test_models_are_listed_even_beside_a_users_own_models_package(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "__init__.py").write_text("raise SystemExit(9)")
    command, environment = [sys.executable, "-m", "bench", "models", "--json"], os.environ | {"PYTHONPATH": str(ROOT)}
    rows = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))
    assert [row["name"] for row in rows] == list(METHODS)
    assert set(rows[0]) == {"name", "track", "params", "gflops"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --models dovnet", "Did you mean 'dovenet'"),
        ("run --minutes 0", "above 0"),
        ("run --minutes 1 --steps 5", "one budget"),
        ("run --seeds one", "whole numbers"),
        ("run --profile fast", "no profile"),
        ("run --device tpu", "no device"),
        ("run --weights dovenet=./nowhere", "no weights"),
        ("run --fid-network vgg", "--fid-network"),
        ("run --data nowhere", "does not exist"),
        ("prepare . --out set --size 100", "multiple of 8"),
        ("report .", "not a run"),
        ("study report .", "not a study"),
        ("harmonize a.png b.png --out c.png --model dovenet", "no trained weights"),
    ],
)
def test_a_mistake_gets_a_message(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    assert stop.value.code == 1
    assert message in capsys.readouterr().err


def test_a_mistake_gets_no_traceback():
    done = bench("report", "nowhere", check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line[:27]) == (1, "Error: nowhere is not a run")

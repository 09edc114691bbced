"""The manual's examples run as they are written, but with small budgets, on the synthetic sample."""

import inspect
import re
import shlex
import shutil

import pytest
import typer
import yaml

import bench
from bench.cli import cli, main
from bench.data.files.images import write_image
from tests.helpers import ROOT, leaf

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SMALLER = {
    "--minutes 3": "--profile quick --steps 2",
    "--out RUN --models lesion": "--out RUN --profile quick --models lesion",
    "--frozen": "--frozen --seeds 1 --size 56",
    "minutes=3": "profile='quick', steps=2",
    "1000": "8",
    "range(3)": "range(1)",
    "num_workers=4": "num_workers=0",
}


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(script):
    """Yields the arguments of each line that starts LeafBench."""
    for line in script.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["python", "-m", "bench", *arguments] | ["leafbench", *arguments]:
                yield arguments
            case ["python", "app.py", *arguments]:
                yield ["app", *arguments]


@pytest.mark.usefixtures("no_efficiency")
@pytest.mark.parametrize(
    ("page", "result", "content"),
    [
        ("examples/grower.md", "classifier.pt", b"fc.weight"),
        ("examples/researcher.md", "RUN/paper/harmonization.tex", b"tiny-residual"),
        ("examples/blind-test.md", "votes.csv", b"rater,image,truth"),
        ("api.md", "NEW/manifest.csv", b"septoria"),
    ],
)
def test_a_page_runs_from_top_to_bottom(page, result, content, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    shutil.copytree(photos / "images" if "grower" in page else photos, "PHOTOS")  # the grower has no masks
    for name, picture in {"diseased.jpg": leaf(1, diseased=True).photo, "healthy.jpg": leaf(2).photo}.items():
        write_image(tmp_path / name, picture)
    write_image(tmp_path / "healthy-mask.png", leaf(2).mask)
    names = {}
    for language, code in blocks(ROOT / "docs" / page):
        for large, small in SMALLER.items():
            code = code.replace(large, small)
        if file := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        for arguments in (x for x in commands(code if language == "sh" else "") if x[0] != "app"):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(arguments)
    assert content in (tmp_path / result).read_bytes()
    assert page != "api.md" or (names["pasted"].survived and names["grafted"].lesion_mask.any())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for arguments in (x for language, code in blocks(page) if language == "sh" for x in commands(code)):
        command = typer.main.get_command(cli)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("leafbench", arguments)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings], path


def test_the_reference_names_every_export_and_every_argument():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in bench.__all__ if f"`bench.{name}" not in text or not hasattr(bench, name)] == []
    for name, listed in re.findall(r"`bench\.(\w+)\(([^`]*)\)`", text):
        taken = [x for x in inspect.signature(getattr(bench, name)).parameters if x not in ("composites", "seen")]
        assert listed.replace("*, ", "").split(", ") == taken, name  # those two are for the other commands


def test_the_citation_is_of_this_version():
    version = re.search(r'(?m)^version = "(.*)"', (ROOT / "pyproject.toml").read_text())[1]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"] == version

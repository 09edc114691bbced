import re
import shutil
import subprocess

import pandas as pd
import pytest

from bench.errors import UserError
from bench.report.build import report
from bench.report.columns import LAYOUTS
from bench.report.latex import document, escape, latex_table
from bench.runfolder import Run
from bench.tables import read_csv

HOSTILE = r"[1] \input{x} 50% & $a_b^c$ #~<|> --"
TABLE = pd.DataFrame(
    {
        "model": ["composite", HOSTILE, "b", "c"],
        "fmse": [900, 300.2, 299.9, 500],
        "symptoms": [1, 0.5, 1.3, 0.9],
        "note": ["does nothing", f"failed: {HOSTILE}", "", ""],
    }
)


@pytest.fixture(scope="module")
def paper(finished, tmp_path_factory):
    root = shutil.copytree(finished.folder, tmp_path_factory.mktemp("paper"), dirs_exist_ok=True)
    return report([root]).folder / "paper"


def test_the_best_is_bold_with_its_ties_and_never_a_reference_row():
    assert re.findall(r"\\textbf\{(.*?)\}", latex_table("x", LAYOUTS["harmonization"], TABLE)) == ["300", "300", "0.90"]


def test_a_large_table_comes_in_parts_that_hold_every_value():
    layout = LAYOUTS["harmonization"]
    keys = [column.key for column in layout.columns if column.best is not None]
    text = latex_table("x", layout, pd.DataFrame(7.0, range(31), keys).assign(model="m"))
    assert (text.count(r"\begin{table*}"), len(re.findall(r"& 7", text))) == (4, 31 * len(keys))


def test_users_text_holds_no_command():
    assert escape(HOSTILE) == (
        r"{[}1{]} \textbackslash{}input\{x\} 50\% \& \$a\_b\textasciicircum{}c\$ "
        r"\#\textasciitilde{}\textless{}\textbar{}\textgreater{} -{}-"
    )


def test_the_studys_first_four_tables_describe_the_users_run(paper, prepared):
    classes = read_csv(paper.parent / "classes.csv").set_index("label")
    assert classes.loc["septoria", ["train", "val", "test", "total"]].tolist() == [18, 2, 5, 25]
    assert read_csv(paper.parent / "dataset.csv")["total"].tolist() == [50, 50, len(prepared.composites())]
    assert "PyTorch" in (paper / "workstation.tex").read_text()
    row = read_csv(paper.parent / "hyperparameters.csv").set_index("model").loc["improved-dovenet"]
    assert row[["learning_rate", "beta1", "batch", "steps"]].tolist() == [2e-4, 0.5, 4, 2]
    assert row["epochs"] == pytest.approx(8 / len(prepared.composites("train")))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
def test_every_table_compiles(paper, tmp_path):
    shutil.copytree(paper, tmp_path, dirs_exist_ok=True)
    (tmp_path / "hostile.tex").write_text(latex_table("hostile", LAYOUTS["harmonization"], TABLE))
    (tmp_path / "all.tex").write_text(document(x.stem for x in tmp_path.glob("*.tex") if x.stem != "tables"))
    done = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout[-800:]


def test_every_plot_is_a_pdf_too(paper):
    plots = {path.stem for path in paper.parent.glob("plots/*.png")}
    assert plots | {"side-by-side-harmonization", "side-by-side-translation"} <= {x.stem for x in paper.glob("*.pdf")}


def test_the_figure_shows_the_chosen_cases_and_models_and_an_edited_table_is_kept(paper, tmp_path):
    case = Run.open(paper.parent).cases("translation")["source"].iloc[0]
    report([paper.parent], cases=[case], models=["cyclegan", "leaftone"])
    assert (paper / "side-by-side-translation.pdf").read_bytes().count(b"/Subtype /Image") == 5
    for choice, message in ({"cases": ["x"]}, "No test image is named 'x'"), ({"models": ["cut"]}, "named 'cut'"):
        with pytest.raises(UserError, match=message):
            report([paper.parent], **choice)
    with pytest.raises(UserError, match="shows photos"):
        report([paper.parent], publish=tmp_path, cases=[case])
    (paper / "claims.tex").write_text("% mine")
    with pytest.raises(UserError, match=r"claims\.tex"):
        report([paper.parent])

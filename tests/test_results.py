import pytest

from bench.report.build import Report
from bench.results import published


def test_the_app_opens_on_the_full_leaderboard():
    assert {"harmonization", "translation", "ablation", "utility-summary"} <= set(Report.open(published()[0]).tables)


@pytest.mark.parametrize("folder", published(), ids=lambda folder: folder.name)
def test_a_published_page_has_its_tables_and_plots(folder):
    page = (folder / "leaderboard.md").read_text(encoding="utf-8")
    assert page.count("\n## ") == len(Report.open(folder).tables) > 0
    assert all(f"(plots/{plot.name})" in page for plot in folder.glob("plots/*.png"))

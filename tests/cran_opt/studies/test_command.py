"""`cran-opt figures`, at a very small size."""

import io
import json
import re
import shutil
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

import cran_opt as co
from cran_opt import figures
from cran_opt.cli.main import main
from cran_opt.studies import danish_market, field, page, solver_times
from cran_opt.studies.common.captions import costs_beside
from cran_opt.studies.common.experiment import Size
from cran_opt.studies.common.request import Request
from cran_opt.studies.contents import ENTRIES
from cran_opt.sweeps import scheduling
from formulations.search import links_reweighted
from tests.helpers import ROOT

TINY = {
    "common.request.SIZES": Size(2, 3, 1),
    "common.request.PAPER_SIZES": Size(2, 3, 1),
    "cost_by_target.SIZES": Size(1, 2, 1),
    "sinr_targets.SIZES": Size(1, 1, 1),
    "fronthaul_capacity.SIZES": Size(2, 1, 1),
    "sensitivity.SIZES": Size(1, 2, 1),
    "daily.SIZES": Size(1, 2, 1),
    "common.dk1.SIZES": Size(1, 6, 1),
    "batteries.SIZES": Size(1, 3, 1),
    "channel_errors.SIZES": Size(1, 1, 1),
    "sleep.SIZES": Size(1, 1, 1),
    "field.TUNING_SIZES": Size(1, 3, 1),
}
POLICIES = """
import cran_opt as co

class Mine(co.Policy):
    name = "=mine|$x"
    feedback = "<b>nothing</b>"

    def __init__(self, level=2):
        self.level = level

    def decide(self, known):
        return co.Plan(packages=self.level)

class Flaky(co.Policy):
    def decide(self, known):
        raise RuntimeError("out of order")
"""


@pytest.fixture(scope="module", autouse=True)
def _tiny():
    with pytest.MonkeyPatch.context() as patch:
        for name, size in TINY.items():
            sizes = resolve_name(f"cran_opt.studies.{name}")
            patch.setattr(f"cran_opt.studies.{name}", replace(sizes, quick=size))
        patch.setattr(solver_times, "_SOLVERS", ("native", "zf"))
        patch.setitem(page._SAVING, "png", {"dpi": 20})
        yield


def command(out, *arguments):
    common = ["figures", "--quick", "--scenario", "small", "--workers", "1", "-q", "--out"]
    return CliRunner().invoke(main, [*common, str(out), *arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A user's policies, and the DK1 example with made-up files in Energinet's form."""
    home = tmp_path_factory.mktemp("inputs")
    (home / "mine.py").write_text(POLICIES)
    for name in ("dk1.toml", "dk1-battery.toml"):
        shutil.copy(ROOT / "examples" / name, home)
    columns = ["SpotPriceEUR", "ImbalancePriceEUR", "SolarMWh", "OnshoreWindMWh"]
    data = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (168, 4)), columns=columns)
    data[columns[:2]] *= 40  # spreads that pay for a battery's wear
    data["HourUTC"] = pd.date_range("2024-03-31 22:00", periods=168, freq="h")
    (home / "data").mkdir()
    for name in ("elspot_dk1", "regulating_dk1", "production_municipality706"):
        data.to_csv(home / "data" / f"energinet_{name}.csv", index=False)
    return home


@pytest.fixture(scope="module")
def made(tmp_path_factory, inputs, _tiny):
    out = tmp_path_factory.mktemp("made")
    mine = ["--policy", f"{inputs / 'mine.py'}:Mine", "--set", "policy.level=4"]
    done = command(out, "--dk1", str(inputs / "dk1.toml"), *mine)
    assert (done.exit_code, done.stderr.count("Skipped")) == (0, 0), done.output
    return out


@pytest.fixture
def copied(made, tmp_path):
    return shutil.copytree(made, tmp_path / "copy")


def contents(out):
    return {path.name: path.read_bytes() for path in out.iterdir() if path.is_file()}


def test_every_figure_has_its_files_and_a_caption(made, inputs):
    top, *sections = (made / "README.md").read_text(encoding="utf-8").split("\n## ")
    for entry, section in zip(ENTRIES, sections, strict=True):
        assert all((made / file).stat().st_size and f"({file})" in section for file in entry.files)
        setting = section.strip().splitlines()[-1]
        assert all(word in setting for word in ("frame", "seed", "quick"))
        of_one_run = entry.name in ("frame", "index", "charge", "solvers")
        assert ("left out" in setting) != (of_one_run or entry.name == "purchase")
        assert re.search(r"^\*\*[A-Z].+\.\*\* [A-Z]", section, re.MULTILINE)  # the conclusion
        assert ("are ours" in section) == entry.in_paper_set
        assert ("Energinet" in setting) == entry.needs_dk1
        assert "reconstruction" in top and "reconstruction" not in section
    assert not any(str(inputs).encode() in content for content in contents(made).values())


def test_the_scores_are_those_of_separate_runs(made):
    scenario = co.scenario("small", {"learning.slots": 3, "learning.frames": 1})
    cmab, best = (
        [co.run(scenario, policy, seed, workers=1).slots for seed in (0, 1)]
        for policy in ("cmab", "best-fixed")
    )
    above = 100 * (pd.concat(cmab)["cost"].sum() / pd.concat(best)["cost"].sum() - 1)
    row = pd.read_csv(made / "scores.csv").set_index("policy").loc["cmab"]
    assert row["mean"] == pytest.approx(above, rel=1e-4)
    assert row["solves"] == pd.concat(cmab)["solves"].sum() / 2
    assert f"| `cmab` | {above:.1f}% (" in (made / "README.md").read_text(encoding="utf-8")
    late = [pd.concat(runs).query("slot == 3")["cost"].sum() for runs in (cmab, best)]
    assert row["last_mean"] == pytest.approx(100 * (late[0] / late[1] - 1), rel=1e-4)


def test_the_papers_figures_and_the_savings_are_those_of_separate_runs(made):
    scenario = co.scenario("small", {"learning.slots": 3, "learning.frames": 1})
    runs = {name: [co.run(scenario, name, seed) for seed in (0, 1)] for name in ("none", "cmab")}
    none, cmab = (sum(run.slots["cost"] for run in each) for each in runs.values())

    def of_cmab(name):
        return pd.read_csv(made / f"{name}.csv").query("policy == 'cmab'")

    ratios = [*cmab / none, cmab.sum() / none.sum()]
    assert list(of_cmab("normalised")["mean"]) == pytest.approx(ratios, rel=1e-4)
    savings = of_cmab("savings").query("reference == 'none'").set_index("period")["mean"]
    assert savings["last quarter"] == pytest.approx(100 * (ratios[2] - 1), rel=1e-4)
    last = [run.trials.query("paid and slot == 3")["ahead_w"].to_numpy() for run in runs["cmab"]]
    assert list(of_cmab("purchase")["mean"]) == pytest.approx(np.mean(last, axis=0))

    row = of_cmab("targets").iloc[0]
    lower = co.scenario(scenario, {"learning.slots": 2, **row[["terminals.sinr_db"]].to_dict()})
    assert row["cost"] == pytest.approx(co.run(lower).slots["cost"].mean(), rel=1e-4)


def test_the_papers_set_is_four_figures_and_goes_on_after_ctrl_c(tmp_path, made, monkeypatch):
    done, perform = [], scheduling.perform

    def stopped_once(*task):
        done.append(task)
        if len(done) == 5:
            raise KeyboardInterrupt
        return perform(*task)

    monkeypatch.setattr(scheduling, "perform", stopped_once)
    stopped = command(tmp_path, "paper")
    assert stopped.exit_code == 130 and "4 of 30 runs are stored" in stopped.stderr
    assert command(tmp_path, "paper").exit_code == 0
    assert len(done) == 31
    names = {path.stem for path in tmp_path.glob("*.pdf")}
    assert names == {"normalised", "targets", "index", "purchase"}
    assert (tmp_path / "index.csv").read_bytes() == (made / "index.csv").read_bytes()


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        ([-2, -3, -1], "less than"),
        ([-1, -3, 1], "cannot be told"),
        ([2, 1, np.inf], "more than"),
        ([2, np.nan, np.nan], "cannot be told"),
    ],
)
def test_a_caption_names_a_winner_only_if_the_interval_does(estimate, words):
    assert words in costs_beside(pd.Series(estimate, ["mean", "low", "high"]), "x")


def test_the_papers_set_takes_batteries_and_draws_a_users_policy_beside_cmab(
    tmp_path, inputs, monkeypatch
):
    drawn, files = {}, page.files
    monkeypatch.setattr(page, "files", lambda e, s: drawn.setdefault(e.name, s) and files(e, s))
    battery = "battery={capacity_wh = 1, charge_w = 1}"
    done = command(tmp_path, "paper", "--set", battery, "--policy", f"{inputs}/mine.py:Mine")
    assert done.exit_code == 0 and "Skipped" not in done.stderr
    [axes] = drawn["normalised"].figure.axes
    assert [line.get_label() for line in axes.lines[:2]] == ["Online CMAB", r"=mine|\$x"]
    assert "Over the whole run, `=mine $x` " in drawn["normalised"].caption
    assert drawn["targets"].caption.endswith("No frame can be served at 25 dB.")


def test_a_policy_is_tuned_on_other_seeds_and_scored_on_the_usual_ones(made):
    scenario = co.scenario("small", {"learning.slots": 3, "learning.frames": 1})

    def cost(policy, seeds, links="exact"):
        return sum(co.run(scenario, policy, s, links=links).slots["cost"].sum() for s in seeds)

    grid = field.candidates(scenario, Request(scenario=scenario).policies)
    assert {len(each) for each in grid.values()} == {field.CANDIDATES}
    best = min(grid["recent"], key=lambda each: cost(co.policy("recent", **each), [1000], "all"))
    row = pd.read_csv(made / "scores.csv").set_index("policy").loc["recent"]
    assert row["tuned_options"] == field.in_words(best)
    above = cost(co.policy("recent", **best), [0, 1]) / cost("best-fixed", [0, 1]) - 1
    assert row["tuned_mean"] == pytest.approx(100 * above, rel=1e-4)


def test_the_halves_of_the_market_study_are_scored_apart(made, inputs):
    scenario = co.scenario(inputs / "dk1.toml", {"learning.slots": 6, "learning.frames": 1})
    none, ours, ideal = (
        co.run(scenario, policy, links="all", workers=1).slots["cost"]
        for policy in ("none", "forecast", "clairvoyant")
    )
    table = pd.read_csv(made / "dk1-scores.csv").query("policy == 'forecast'")
    shares = table.set_index(["learning.lead_slots", "period"])["mean"]
    for period, part in {"whole period": slice(6), "second half": slice(3, 6)}.items():
        share = 100 * (none - ours)[part].sum() / (none - ideal)[part].sum()
        assert shares[1, period] == pytest.approx(share, rel=1e-4)
        assert shares[24, period] == 0  # nothing is known yet
    assert len(pd.read_csv(made / "dk1.csv")) == 16  # only totals: 2 leads, 8 policies


def test_denmarks_rules_are_those_of_the_example(made, inputs):
    short = {"learning.slots": 6, "learning.frames": 1}
    example = co.scenario(inputs / "dk1-battery.toml", short)
    none, planner = (
        co.run(scenario, policy, links="all", workers=1).slots["cost"].sum()
        for scenario, policy in (
            (co.scenario(example, {"battery": None}), "none"),
            (example, "planner"),
        )
    )
    table = pd.read_csv(made / "denmark.csv").set_index(["period", "policy"])["mean"]
    assert table["whole period", "planner"] == pytest.approx(
        100 * (planner - none) / abs(none), 1e-4
    )
    request = Request(scenario=example, quick=True, dk1_scenario=co.scenario(inputs / "dk1.toml"))
    ours, _ = danish_market.sites_and_size(request)
    ours = danish_market.with_batteries(ours, danish_market.USUAL_WH)
    assert ours == example


def test_a_batterys_saving_is_against_the_same_policy_without_one(made, inputs):
    example = co.scenario(inputs / "dk1-battery.toml", {"learning.slots": 6})

    def saved(policy):
        without, storing = (
            co.run(scenario, policy, links="all", workers=1).slots["cost"].sum()
            for scenario in (co.scenario(example, {"battery": None}), example)
        )
        return without - storing

    table = pd.read_csv(made / "payback-scores.csv").query("period == 'whole period'")
    means = table.set_index(["battery.capacity_wh", "policy", "measure"])["mean"][4000]
    assert saved("clairvoyant") > 0
    assert means["clairvoyant", "saving"] == pytest.approx(
        saved("clairvoyant") * 8760 / 6 / 12, rel=1e-3
    )
    assert means["planner", "share"] == pytest.approx(
        100 * saved("planner") / saved("clairvoyant"), abs=0.01
    )


def test_a_users_policy_cannot_take_a_built_in_name(tmp_path):
    (tmp_path / "mine.py").write_text(POLICIES.replace("=mine|$x", "recent"))
    done = command(tmp_path / "out", "scores", "--policy", f"{tmp_path}/mine.py:Mine")
    assert done.exit_code == 2
    assert "Two policies are called 'recent'" in done.stderr


def test_a_users_policy_is_compared_and_its_words_stay_text(made):
    for name in ("cost", "regret", "mix", "daily", "dk1", "scores", "dk1-scores", "denmark"):
        assert "'=mine|$x" in set(pd.read_csv(made / f"{name}.csv")["policy"])
    mix = pd.read_csv(made / "mix.csv").query("source == 'ahead'").set_index("policy")
    assert list(mix["mean"]["'=mine|$x"]) == [0.4] * 3
    text = (made / "README.md").read_text(encoding="utf-8")
    assert "| `=mine $x` |" in text and "<b>" not in text


@pytest.mark.parametrize(
    ("name", "function"),
    {
        "cost": figures.cost_over_slots,
        "normalised": figures.cost_over_slots,
        "targets": figures.against,
        "purchase": figures.final_purchase,
        "regret": figures.cumulative_regret,
        "frame": figures.one_frame,
        "index": figures.running_index,
        "mix": figures.energy_mix,
        "sinr": figures.sinr_target,
        "fronthaul": figures.fronthaul,
        "sensitivity": figures.sensitivity,
        "dk1": figures.market_study,
        "daily": figures.daily_cycle,
        "battery": figures.battery_size,
        "charge": figures.battery_week,
        "errors": figures.channel_error,
        "sleep": figures.sleep_savings,
        "field": figures.ranking,
        "denmark": figures.ranking,
        "payback": figures.battery_payback,
        "solvers": co.plot_comparison,
    }.items(),
)
def test_each_function_draws_its_csv_on_the_axes_given(made, name, function):
    axes = Figure().subplots()
    assert function(pd.read_csv(made / f"{name}.csv"), ax=axes) is axes.figure
    assert axes.has_data() and (axes.get_ylabel() or axes.get_xlabel())

    figure = function(pd.read_csv(made / f"{name}.csv"), style="ieee")
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert b"/Type3" not in file.getvalue() and b"/CIDFontType2" in file.getvalue()
    assert figure.get_figwidth() == 3.5
    figure.draw_without_rendering()
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    assert {text.get_fontsize() for text in texts} == {8}
    inked = figure.get_tightbbox()
    assert inked.min.min() >= 0 and (inked.max <= figure.get_size_inches()).all()
    for legend in figure.findobj(Legend):
        assert not any(legend.get_window_extent().overlaps(a.bbox.padded(-1)) for a in figure.axes)
    curves = [[line for line in axes.lines if len(line.get_xdata()) > 1] for axes in figure.axes]
    assert max(map(len, curves)) <= 5


def test_it_solves_only_what_is_missing_and_keeps_the_other_figures(copied, made, monkeypatch):
    done, perform = [], scheduling.perform
    monkeypatch.setattr(scheduling, "perform", lambda *task: done.append(task) or perform(*task))
    for path in (copied / "runs").glob("*/runs/ascending-seed1-*.parquet"):
        path.unlink()
    assert command(copied, "3", "Index").exit_code == 0
    assert [labels for labels, *_ in done] == [{"policy": "ascending", "seed": 1}]
    changed = {name for name, _ in contents(copied).items() ^ contents(made).items()}
    assert changed == {"figures.json"}  # it notes that these two were drawn with no --policy


@pytest.mark.parametrize("name", ["README.md", "frame.png", "figures.json"])
def test_a_file_that_is_not_ours_is_refused_before_any_solve(tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = command(tmp_path, "frame")
    assert done.exit_code == 2 and name in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_text() == "mine"


def test_an_edited_file_is_kept_but_other_line_ends_are_no_edit(copied):
    path = copied / "scores.csv"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert command(copied, "scores").exit_code == 0
    path.write_text("my notes")
    assert "was changed since" in command(copied, "scores").stderr
    assert path.read_text() == "my notes"


def test_a_stop_between_two_files_blocks_nothing(tmp_path, monkeypatch):
    page.Folder(tmp_path).write({"a.csv": b"old", "b.csv": b"old"})
    replacing = page.replacing

    def stopping(path):
        if path.name == "b.csv":
            raise KeyboardInterrupt
        return replacing(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(page, "replacing", stopping)
        page.Folder(tmp_path).write({"a.csv": b"new", "b.csv": b"new"})
    page.Folder(tmp_path).write({"a.csv": b"newer", "b.csv": b"newer"})
    assert (tmp_path / "b.csv").read_bytes() == b"newer"


def test_a_newer_folder_is_refused(tmp_path):
    (tmp_path / "figures.json").write_text(json.dumps({"format": "cran-opt-figures/3"}))
    assert "Upgrade cran-opt" in command(tmp_path).stderr


def test_without_its_data_the_market_study_is_skipped(copied, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("new", "dk1")
    assert done.exit_code == 0 and "Energinet" in done.stderr
    assert "Skipped" in (tmp_path / "new" / "README.md").read_text(encoding="utf-8")
    assert command(copied, "dk1").exit_code == 0
    assert contents(copied) == contents(made)


def test_failed_runs_are_reported_and_never_drawn(copied, inputs, made):
    done = command(copied, "scores", "--policy", f"{inputs / 'mine.py'}:Flaky")
    assert done.exit_code == 1 and "out of order" in done.stderr
    assert contents(copied) == contents(made)


def test_a_frame_that_reweighting_gives_up_on_counts_as_not_served(tmp_path, monkeypatch):
    rounded = links_reweighted.rounded

    def hopeless(case, *arguments, **options):
        return rounded(case, *arguments, **options) & (case.fronthaul_bps_hz[0] > 4)

    monkeypatch.setattr(links_reweighted, "rounded", hopeless)
    monkeypatch.setattr(links_reweighted, "repairs", lambda *arguments: iter(()))
    assert command(tmp_path, "fronthaul").exit_code == 0
    rows = pd.read_csv(tmp_path / "fronthaul.csv").query("measure == 'unserved'")
    assert list(rows.query("links == 'reweighted'")["mean"]) == [100, 0, 0]


def test_a_scenario_that_nothing_can_serve_is_skipped_with_a_note(tmp_path):
    done = command(tmp_path, "cost", "mix", "--seeds", "1", "--set", "terminals.sinr_db=90")
    assert done.exit_code == 0 and done.stderr.count("no frame was served") == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["regrett"], "Did you mean 'regret'"),
        (["cost", "--policy", "cmab"], "Two policies are called 'cmab'"),
        (["dk1", "--dk1", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, arguments, words):
    done = command(tmp_path / "out", *arguments)
    assert done.exit_code == 2 and words in done.stderr
    assert not (tmp_path / "out").exists()


def test_the_help_lists_every_figure():
    text = CliRunner().invoke(main, ["figures", "--help"]).output
    lines = [line.split() for line in text.splitlines()]
    assert ["14", "sleep", "What", "sleep", "saves"] in lines
    assert all(entry.title in text for entry in ENTRIES)

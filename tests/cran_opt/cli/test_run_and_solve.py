"""`cran-opt run` and `cran-opt solve`, as users type them."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import cran_opt as co
from cran_opt.cli.main import main
from tests.cran_opt.runs.rigs import assert_same_tables
from tests.helpers import case_path, reference_case

SHORT = ["small", "--set", "learning.slots=2"]
PROGRAM = [sys.executable, "-c", "from cran_opt.cli.main import main; main()"]
OWN = """
from dataclasses import dataclass
import cran_opt as co

@dataclass
class Mine(co.Policy):
    watts: float = 0.0

    def decide(self, known):
        return co.Plan(ahead_w=self.watts)

def flat(trial, first):
    return 0 * trial.cost + 7
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cran_opt(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def test_run_prints_a_summary_and_never_writes_over_an_earlier_one(tmp_path):
    for folder in ("small-cmab-seed0", "small-cmab-seed0-2"):
        done = cran_opt("run", *SHORT)
        assert done.exit_code == 0
        assert co.load(tmp_path / "runs" / folder).summary() in done.stdout
        assert (tmp_path / "runs" / folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert all(word in done.stdout for word in ("nothing ahead", "Outages", "worst gap"))
    assert "2 of 2 slots done" in done.stderr


def test_a_policy_and_a_reward_come_from_a_file(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    own = ["--policy", "own.py:Mine", "--set", "policy.watts=0.25", "--reward", "own.py:flat"]
    assert cran_opt("run", *SHORT, *own, "--terminals", "--out", "out").exit_code == 0
    result = co.load("out")
    assert (result.policy, set(result.trials.ahead_w), set(result.trials.reward)) == (
        "Mine",
        {0.25},
        {7},
    )
    assert not result.terminals.empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "learning.slot=2"], "slots"),
        (["run", "--set", "market.ahead=nan"], "market.ahead"),
        (["run", "--set", "supply.renewable_w=[1, 2]"], "renewable_w"),
        (["run", "--set", "market.sell=0.2"], "sell"),
        (["run", "--set", "slots"], "KEY=VALUE"),
        (["run", "missing.toml"], "missing.toml"),
        (["run", "--policy", "cmba"], "'cmab'"),
        (["run", "--policy", "missing.py:Mine"], "missing.py"),
        (["run", "--policy", "fixed"], "policy.packages"),
        (["run", "--policy", "fixed", "--set", "policy.packages=99"], "from 0 to 20"),
        (["run", "--set", "policy.nonsense=1"], "policy.nonsense"),
        (["run", "--links", "exat"], "'exact'"),
        (["run", "--seed", "-1"], "seed"),
        (["run", "--terminals", "--set", "learning.slots=100000"], "terminals table"),
        (["run", "--workers", "0"], "--workers"),
        (["solve", "missing.json"], "missing.json"),
        (["solve", case_path("small"), "--gap", "-1"], "gap"),
        (["rnu"], "run"),
    ],
)
def test_bad_input_exits_with_2_names_the_fault_and_leaves_nothing(arguments, message, tmp_path):
    done = cran_opt(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(tmp_path.glob("runs/*"))


def test_solver_options_reach_the_solver_and_a_failure_exits_with_1():
    limited = ["--solver", "cvxopt", "--links", "all", "--solver-option", "max_iters=1"]
    done = cran_opt("run", *SHORT, *limited, "--workers", 1, "--out", "out")
    assert done.exit_code == 1
    assert "slot 1, frame 1, trial 1" in done.stderr
    assert cran_opt("solve", "out/failed-case.json", *limited).exit_code == 1
    assert cran_opt("solve", "out/failed-case.json").exit_code == 0


def test_solve_prints_text_or_json():
    assert "optimal" in cran_opt("solve", case_path("two-rrh-toy")).stdout
    answer = json.loads(cran_opt("solve", case_path("two-rrh-toy"), "--json").stdout)
    assert answer["cost"] == pytest.approx(0.05, abs=1e-5)
    assert answer["rrh"]["transmit_w"] == pytest.approx([0.25, 1], abs=1e-2)
    assert answer["beams"]["re"] == co.solve(reference_case("two-rrh-toy")).beams.real.tolist()


def test_an_infeasible_case_exits_with_3_and_its_json_is_strict():
    done = cran_opt("solve", case_path("infeasible-power"), "--json")
    answer = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (done.exit_code, answer["status"], answer["cost"]) == (3, "infeasible", None)


@pytest.mark.parametrize(
    ("arguments", "slow"),
    [
        (["--help"], {"numpy"}),
        (["run", "--help"], {"numpy"}),
        (["solve", str(case_path("small"))], {"pandas", "cvxpy", "matplotlib"}),
    ],
)
def test_quick_commands_import_nothing_slow(arguments, slow):
    command = [PROGRAM[0], "-X", "importtime", *PROGRAM[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not slow & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_run_that_is_killed_then_interrupted_ends_with_the_same_tables(tmp_path):
    arguments = ["run", "small", "--set", "learning.slots=200", "--links", "all", "--out", "out"]
    log = tmp_path / "out" / "checkpoint.log"

    def stop_with(sign):
        enough = 20_000 + (log.stat().st_size if log.exists() else 0)
        with subprocess.Popen(
            [*PROGRAM, *arguments],
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background jobs ignore Ctrl-C, and so would their children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_size > enough):
                time.sleep(0.002)
            process.send_signal(sign)
            return process.communicate()[1], process.returncode

    assert stop_with(signal.SIGKILL)[1] == -signal.SIGKILL
    with pytest.raises(co.InputError, match="resumes"):
        co.load("out")
    errors, code = stop_with(signal.SIGINT)
    assert (code, "Resuming" in errors, "Traceback" in errors) == (130, True, False)
    assert 0 < len(co.load("out").slots) < 200

    assert cran_opt(*arguments).exit_code == 0
    unbroken = co.run(co.scenario("small", {"learning.slots": 200}), links="all", baseline=True)
    assert_same_tables(unbroken, co.load("out"), ("trials", "arms", "slots", "baseline"))


def test_a_log_gets_a_few_plain_lines_of_progress():
    lines = cran_opt("run", "small", "--set=learning.slots=40", "--policy=none").stderr.split("\n")
    assert [line.split(",")[0] for line in lines if line] == [
        f"{done} of 40 slots done" for done in (8, 16, 24, 32, 40)
    ]


def test_a_plot_of_the_users_own_is_left_alone(tmp_path):
    assert cran_opt("run", *SHORT, "--out=out").exit_code == 0
    (tmp_path / "out" / "plot.png").write_text("mine")
    assert "left as it is" in cran_opt("run", *SHORT, "--out=out").stdout
    assert (tmp_path / "out" / "plot.png").read_text() == "mine"


def test_with_compiling_turned_off_the_message_says_so():
    command = [*PROGRAM, "solve", case_path("two-rrh-toy")]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True)
    assert (done.returncode, b"Unset NUMBA_DISABLE_JIT" in done.stderr) == (2, True)


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    (tmp_path / "a.csv").write_bytes("time,∅ W\n2024-01-01T00:00Z,1\n2024-01-01T01:00Z,2".encode())
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u2205" in subprocess.check_output([*PROGRAM, "series", "a.csv"], env=environment)


def test_solve_prints_what_binds_or_what_is_to_blame(tmp_path):
    prices = {"price_ahead": 1, "price_spot": 1, "price_sell": 1}
    case = co.Case(antennas=[2], channel=[[3, 4j]], noise_w=5, sinr=10, max_transmit_w=8, **prices)

    def last_table(case, *options):
        co.write_case(case, tmp_path / "case.json")
        printed = CliRunner().invoke(main, ["solve", str(tmp_path / "case.json"), *options]).stdout
        return [line.split() for line in printed.split("\n\n")[-1].splitlines()]

    title, _, row = last_table(case)
    assert (title, row[:5]) == (["Binding:"], ["sinr", "1", "10", "10", "0.2"])
    assert "multipliers." in last_table(case, "--solver", "mrt")[0]
    title, _, *rows = last_table(case.replace(max_transmit_w=1))
    assert (title, [row[0] for row in rows]) == (["To", "blame:"], ["sinr", "transmit"])

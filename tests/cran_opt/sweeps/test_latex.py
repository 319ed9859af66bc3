"""`to_latex`, on summaries whose cells can be written down by hand."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import cran_opt as co
from cran_opt.sweeps.latex import summary_latex

AWKWARD = r"[50%] a_b & \x $\alpha_1$ \$"


def summary(factor=1.0, **varied):
    money = {
        "cost": [0.61234, 0.40111],
        "cost_low": [0.56234, 0.37111],
        "cost_high": [0.66234, 0.43111],
        "saving": [0, 0.21123],
        "saving_low": [0, 0.20873],
        "saving_high": [0, 0.21373],
    }
    shares = {"saving_share": [0, 0.345], "saving_share_low": [0, 0.33]}
    return pd.DataFrame(
        {**varied, "policy": ["none", "cmab"], "reference": "none", "left_out": 0.0, "outages": 0}
        | {name: factor * np.array(values) for name, values in money.items()}
        | shares
        | {"saving_share_high": [0, 0.366]}
    )


def rows(table, **options):
    lines = summary_latex(table, "GBP", "GBP/W", **options).splitlines()
    return [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r"\\")]


def test_the_headings_are_words_and_the_digits_follow_the_intervals():
    table = summary(
        **{"terminals.sinr_db": -5.0, "market.spot": 1e-7, "network.grid_cap_w": np.inf}
    )
    header, none, cmab = rows(table, columns=["cost", "saving", "saving_share"])
    assert header == [
        *("SINR target (dB)", "Spot price (GBP/W)", "Grid cap (W)"),
        *("Policy", "Cost (GBP)", "Saving (GBP)", r"Saving (\%)"),
    ]
    assert none[:3] == ["$-5$", r"$1 \times 10^{-7}$", r"$\infty$"]
    assert none[3:] == ["Nothing ahead", r"$0.612 \pm 0.050$", "--", "--"]
    assert cmab[4:] == [r"$0.401 \pm 0.030$", r"$0.2112 \pm 0.0025$", "$34.5^{+2.1}_{-1.5}$"]


def test_by_default_it_has_one_cost_one_saving_and_every_caveat():
    assert rows(summary())[0] == ["Policy", "Cost (GBP)", r"Saving (\%)"]
    unbounded = summary().assign(saving_share_high=np.inf, net_cost=0.5, outages=[0, 3])
    assert rows(unbounded)[0] == ["Policy", "Outages", "Net cost (GBP)", "Saving (GBP)"]
    assert rows(unbounded, policies=["cmab"], columns="saving_share")[1:] == [
        ["Online CMAB", "3", r"$34.5^{+\infty}_{-1.5}$"]
    ]


def test_a_reference_other_than_none_is_named():
    table = summary().assign(policy=["forecast", "cmab"], reference="forecast")
    assert rows(table, labels={"forecast": "A & B"})[0][2] == r"Saving over A \& B (\%)"


@pytest.mark.parametrize(
    ("options", "words"),
    [({"columns": ["savng"]}, "Did you mean 'saving'"), ({"labels": {"cmab": "$\beta$"}}, "raw")],
)
def test_a_slip_is_explained(options, words):
    with pytest.raises(co.InputError, match=words):
        rows(summary(), **options)


def test_tiny_costs_put_their_power_of_ten_in_our_heading_but_not_under_a_users():
    header, none, _ = rows(summary(1e-5))
    assert (header[1], none[1]) == ("Cost ($10^{-6}$ GBP)", r"$6.12 \pm 0.50$")
    header, none, _ = rows(summary(1e-5), labels={"cost": "Bill (GBP)"})
    assert (header[1], none[1]) == ("Bill (GBP)", r"$0.00000612 \pm 0.00000050$")


def test_an_interval_is_never_rounded_to_nothing_and_a_missing_one_is_not_made_up():
    table = summary(1000).assign(cost_low=[612.3399, np.nan], cost_high=[612.3401, np.nan])
    assert [row[1] for row in rows(table)[1:]] == [r"$612.34 \pm 0.01$", "$401.11$"]


def test_a_users_text_is_escaped_but_for_mathematics_on_request():
    start = r"{[}50\%] a\_b \& \textbackslash{}x "
    plain, typeset = (rows(summary(), labels={"cmab": AWKWARD}, with_math=m)[2][0] for m in (0, 1))
    assert plain == start + r"\$\textbackslash{}alpha\_1\$ \textbackslash{}\$"
    assert typeset == start + r"$\alpha_1$ \$"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs pdflatex")
def test_latex_takes_the_table_unedited(tmp_path):
    scenario = co.scenario("small", {"learning.slots": 2})
    vary = {"learning.package_w": [0.1, 0.2]}
    study = co.sweep(scenario, {"none": "none", AWKWARD: "recent"}, 2, vary, workers=1)
    tables = study.to_latex(labels={"none": "γ ≥ −1"}) + study.to_latex(
        labels={"cost": r"$\beta$"}, math=True
    )
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}"
    (tmp_path / "paper.tex").write_text(document + r"\end{document}", encoding="ascii")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, timeout=120)

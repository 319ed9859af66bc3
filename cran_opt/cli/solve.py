"""`cran-opt solve`: one case. It does without pandas, which takes longer to load than to solve."""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from cran_opt.cli.main import INFEASIBLE, SOLVER_FAILED
from cran_opt.cli.shared_options import solve_options

if TYPE_CHECKING:
    from formulations.options import SolveOptions
    from formulations.proof.solution import Solution

_EXIT_CODES = {"failed": SOLVER_FAILED, "infeasible": INFEASIBLE}
_LEAST_BLAME = 0.01


@click.command("solve")
@click.argument("path", metavar="CASE")
@solve_options
@click.option("--json", "as_json", is_flag=True, help="Print the whole answer, beams too, as JSON.")
def command(path: str, as_json: bool, **solver_keywords: Any) -> None:
    """Find the cheapest beams for the case in the JSON file CASE, and audit them.

    The status is optimal (proven to the gap), feasible (the gap is not proven), infeasible
    (proven; exit code 3) or failed (exit code 1). A table shows the constraints that bind and
    their prices, or for an infeasible case those that are to blame.

    \b
    Examples:
      cran-opt solve case.json
      cran-opt solve case.json --solver clarabel --links all --json
    """
    from cran_opt.files.case_files import read_case
    from formulations.options import SolveOptions
    from formulations.solve import solve_with

    case, options = read_case(path), SolveOptions.of(**solver_keywords)
    solution = solve_with(case, options)
    click.echo(_as_json(solution, options) if as_json else _as_text(solution, options))
    raise click.exceptions.Exit(_EXIT_CODES.get(solution.status, 0))


def _as_text(solution: "Solution", options: "SolveOptions") -> str:
    from formulations.proof.solution import rrh_columns

    facts = {"status": solution.status, "solver": f"{options.solver_name}, links {options.links}"}
    if solution.message:
        facts["message"] = solution.message
    if solution.status in _EXIT_CODES:
        return "\n\n".join([_lines(facts), *_constraints(solution)])
    facts["cost"] = f"{solution.cost:.9g}"
    facts["lower bound"] = f"{solution.lower_bound:.9g}"
    facts["gap"] = f"{solution.gap:.1e}"
    facts["violation"] = f"{solution.violation:.1e}"
    if solution.case.flows:
        facts["flows (W)"] = ", ".join(f"{watts:.6g}" for watts in solution.flow_w)
    return "\n\n".join([_lines(facts), _table(rrh_columns(solution)), *_constraints(solution)])


def _constraints(solution: "Solution") -> list[str]:
    """The table of those that bind, or of those with the most blame, unless there are none."""
    from formulations.proof.solution import constraints_of, why_no_prices

    table = constraints_of(solution)
    if solution.status in _EXIT_CODES:
        title, names = "To blame:", ["limit", "blame"]
        rows = [row for row in (-table["blame"]).argsort() if table["blame"][row] >= _LEAST_BLAME]
    else:
        title, names = "Binding:", ["value", "limit", "price", "price_per_db"]
        rows = list(table["binding"].nonzero()[0])
        if reason := why_no_prices(solution):
            title, names = f"Binding (with no prices, since {reason}):", names[:2]
    if not rows:
        return []
    return [f"{title}\n{_table({name: table[name][rows] for name in ['kind', 'number', *names]})}"]


def _table(table: dict[str, Any]) -> str:
    columns = [[name, *map(_cell, values)] for name, values in table.items()]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row) for row in zip(*padded, strict=True))


def _cell(value: Any) -> str:
    if isinstance(value, str):  # a user's name for a constraint may hold control characters
        return value if value.isprintable() else repr(value)
    return "-" if math.isnan(value) else f"{value:.6g}"


def _lines(facts: dict[str, str]) -> str:
    return "\n".join(f"{label + ':':<13}{text}" for label, text in facts.items())


def _as_json(solution: "Solution", options: "SolveOptions") -> str:
    from formulations.proof.solution import constraints_of, rrh_columns

    measures = ("status", "message", "cost", "lower_bound", "gap", "scale", "violation")
    answer = {name: getattr(solution, name) for name in measures}
    answer |= {"solver": options.solver_name, "link_mode": options.links}
    if solution.status not in _EXIT_CODES:
        answer["rrh"] = {name: values.tolist() for name, values in rrh_columns(solution).items()}
        answer["links"] = solution.links.astype(int).tolist()
        answer["sinr"] = solution.sinr.tolist()
        answer["harvest_w"] = solution.harvest_w.tolist()
        if solution.case.flows:
            answer["flow_w"] = solution.flow_w.tolist()
        for name in ("beams", "energy_beams"):
            beams = getattr(solution, name)
            answer[name] = {"re": beams.real.tolist(), "im": beams.imag.tolist()}
    answer["constraints"] = {
        name: [_finite(each) for each in values.tolist()]
        for name, values in constraints_of(solution).items()
    }
    return json.dumps({key: _finite(value) for key, value in answer.items()})


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity, so those become null."""
    return None if isinstance(value, float) and not math.isfinite(value) else value

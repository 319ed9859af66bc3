"""Energy trading in cloud radio access networks. All that is public is exported here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cran_opt.importing import explaining_hidden_bandit

__version__ = "0.1.0"

# Each name is imported on first use, so that the command line starts quickly.
_MODULES = {
    "bandit.policy": ["Arms", "Known", "Outcome", "Plan", "Policy", "Setting", "Trial"],
    "cran_opt.files.casefile": ["read_case", "write_case"],
    "cran_opt.comparison.comparing": ["compare"],
    "cran_opt.comparison.plot": ["plot_comparison"],
    "cran_opt.regret": ["compare_policies"],
    "cran_opt.results.result": ["Result"],
    "cran_opt.runs.running": ["SolveError", "run"],
    "cran_opt.scenarios.loading": ["scenario"],
    "cran_opt.scenarios.model": ["Scenario"],
    "cran_opt.series.reading": ["read_series"],
    "cran_opt.results.storage": ["load"],
    "cran_opt.sweeps.study": ["Sweep"],
    "cran_opt.sweeps.sweeping": ["sweep"],
    "formulations.case": ["Case", "Constraint"],
    "formulations.conic.model": ["Model"],
    "formulations.errors": ["InputError"],
    "formulations.protocol": ["Answer", "DualPoint", "LinkWeights", "Solver"],
    "formulations.registry": ["available_solvers", "register_solver"],
    "formulations.solution": ["Solution"],
    "formulations.solving": ["solve"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted([*_HOMES, "figures"])

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "figures":
            return import_module("cran_opt.figures")
        if name not in _HOMES:
            raise AttributeError(f"module 'cran_opt' has no attribute {name!r}")
        with explaining_hidden_bandit():
            globals()[name] = value = getattr(import_module(_HOMES[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__

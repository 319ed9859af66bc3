"""Make the job that would do a stored run today, so that `admission` can compare the two.

That is easy for a run that the sweep asks for, since the sweep has its job. But a folder may also
hold other policies and other values of the varied keys. Their jobs are put together from the stored
scenario and options, and from the user's code that the sweep was given: no folder holds code.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from cran_opt.policy_lookup import OWN, NamedPolicy, find_policies, policy
from cran_opt.results.identity import FUNCTION, Identity, is_function_note, scenario_identity
from cran_opt.runs.job import Job, our_digest
from cran_opt.scenarios import loading
from cran_opt.scenarios.scenario import Scenario
from cran_opt.sweeps.combinations import SweepGrid, policy_option
from cran_opt.sweeps.labels import Label, Labels, describe_labels
from cran_opt.sweeps.manifest import Manifest, combination_key, combinations_by_key, known_digests
from cran_opt.sweeps.store import Store
from formulations.errors import InputError
from formulations.options import SolveOptions
from formulations.problem.interface import Solver
from formulations.registry import available_solvers


@dataclass(frozen=True, kw_only=True, eq=False)
class RebuiltJob:
    """Today's job for one policy at one combination of values. All its seeds share it."""

    job: Job
    identity: dict[str, Any]
    code_digest: str
    is_requested: bool
    """Whether the sweep asks for this combination. If not, the job has the stored scenario."""
    has_policy: bool
    """False for a user's policy that the sweep was not given. The job then has `none` in its place:
    the stored solves can still be checked, but the decisions cannot."""

    def identity_in_place_of(self, stored: Identity) -> dict[str, Any]:
        """The identity that a stored run must have. What cannot be rebuilt is taken as stored."""
        keys = ["seed"]
        if not self.has_policy:
            keys += ["policy", "policy_kind", "policy_options"]
        if not self.is_requested:
            keys += ["scenario_fingerprint"]
        return self.identity | {key: stored[key] for key in keys}


class JobRebuilder:
    """Rebuilds the jobs of a folder's runs. Throughout, `info` is a stored run's `run.json`."""

    def __init__(self, store: Store, grid: SweepGrid, manifest: Manifest) -> None:
        self._store = store
        self._grid = grid
        self._manifest = manifest
        self._requested = combinations_by_key(grid, manifest)
        self._base_identity = scenario_identity(grid.scenario)
        self._jobs: dict[tuple[str, Label], RebuiltJob | None] = {}
        self._scenarios: dict[str, Scenario] = {}

    def rebuild(self, labels: Labels, info: Identity) -> RebuiltJob | None:
        """Today's job for a stored run.

        Sometimes a run needs code of the user's that the sweep was not given. The answer is then
        None if no new run could contradict it, and otherwise the sweep is refused.
        """
        key = combination_key(labels, self._manifest)
        if (key, labels["policy"]) not in self._jobs:
            self._jobs[key, labels["policy"]] = self._rebuild(key, labels, info)
        return self._jobs[key, labels["policy"]]

    def stored_scenario(self, info: Identity) -> Scenario:
        """The scenario that was saved with a run. It only names the user's functions."""
        fingerprint = info["scenario_fingerprint"]
        if fingerprint not in self._scenarios:
            self._scenarios[fingerprint] = self._store.scenario(fingerprint)
        return self._scenarios[fingerprint]

    def _rebuild(self, key: str, labels: Labels, info: Identity) -> RebuiltJob | None:
        if key in self._requested:
            job = self._requested[key].jobs[0]
        else:
            scenario = self._scenario(info)
            options = self._solve_options(labels, info)
            if scenario is None or options is None:
                self._refuse_unless_safe_to_skip(key, labels, info)
                return None
            job = replace(self._grid.first_job, scenario=scenario, options=options)

        run_policy = self._policy(key, info)
        has_policy = run_policy is not None
        if run_policy is None:
            if job.scenario.battery and not self._our_code_is_unchanged(key):
                raise InputError(
                    f"{self._store.folder} holds runs of your policy {info['policy']!r} with "
                    "batteries, whose controller may have changed since. To check that, give "
                    "the policy too, or choose another folder."
                )
            [run_policy] = find_policies(["none"], {})
        job = replace(job, policy=run_policy)
        return RebuiltJob(
            job=job,
            identity=job.identity(),
            code_digest=job.code_digest(),
            is_requested=key in self._requested,
            has_policy=has_policy,
        )

    def _policy(self, key: str, info: Identity) -> NamedPolicy | None:
        """The policy that now has the run's name, or None if that needs code which we lack."""
        name, stored_options = info["policy"], info["policy_options"]
        if key in self._requested:
            candidates = [job.policy for job in self._requested[key].jobs]
        else:
            candidates = self._grid.policies
        given = next((candidate for candidate in candidates if candidate.name == name), None)

        if given is None:
            if info["policy_kind"] == OWN:
                return None
            [built_in] = find_policies([policy(info["policy_kind"], **stored_options)], {})
            return replace(built_in, name=name)
        if key in self._requested or given.kind != info["policy_kind"]:
            return given  # if it is of another kind, the comparison of identities says so

        # At a combination that is not requested, the varied options take their stored values.
        varied = {policy_option(varied_key) for varied_key in self._grid.column_types}
        fixed = {option: value for option, value in given.options.items() if option not in varied}
        restored = {option: value for option, value in stored_options.items() if option in varied}
        if FUNCTION in restored.values():
            return None
        return given.made_again(fixed | restored)

    def _scenario(self, info: Identity) -> Scenario | None:
        """The stored scenario with the sweep's functions put back, or None if one is lacking."""
        stored = self.stored_scenario(info)
        overrides = {}
        for section, table in self._grid.scenario._document.items():
            if isinstance(table, dict):
                for name, value in table.items():
                    if _contains(value, callable):
                        overrides[f"{section}.{name}"] = value
        # Any override has the defaults worked out again, as they are for the new runs. So the
        # keys that the sweep sets in place of a default must be set here too.
        values = self._base_identity["scenario_values"]
        for key in stored._defaults:
            if key in values and key not in self._base_identity["scenario_defaults"]:
                overrides[key] = values[key]
        for key in self._grid.column_types:
            overrides.pop(key, None)  # a varied key keeps its stored value

        # The number of slots changes nothing, but makes sure that there is an override.
        scenario = loading.scenario(stored, {"learning.slots": stored.learning.slots, **overrides})
        if _contains(scenario._document, is_function_note):
            return None
        return scenario

    def _solve_options(self, labels: Labels, info: Identity) -> SolveOptions | None:
        """Today's options with the run's values of the varied ones, or None for a lost solver."""
        solver_arguments = dict(self._grid.solver_arguments)
        if "links" in labels:
            solver_arguments["links"] = info["method"]["links"]
        if "solver" in labels:
            users_solver = self._users_solver(labels["solver"])
            if users_solver is not None:
                solver_arguments["solver"] = users_solver
            elif info["solver"] in available_solvers():
                solver_arguments["solver"] = info["solver"]
            else:
                return None
        return SolveOptions.of(**solver_arguments)

    def _users_solver(self, label: Label) -> Solver | None:
        """The solver of the user's that has this label among the sweep's varied solvers."""
        for combination in self._grid.combinations:
            job = combination.jobs[0]
            if combination.labels["solver"] == label and job.has_own_solver:
                return job.options.solver
        return None

    def _refuse_unless_safe_to_skip(self, key: str, labels: Labels, info: Identity) -> None:
        """A run that cannot be played may stay if all the code it shares with new runs is known.

        That is so if it shares only our own code with them, and that is unchanged.
        """
        job = self._grid.first_job
        shares_users_policy = any(
            given.own and given.name == info["policy"] for given in self._grid.policies
        )
        shares_users_code = shares_users_policy or job.reward or job.has_own_solver
        if shares_users_code or not self._our_code_is_unchanged(key):
            raise InputError(
                f"{self._store.folder} holds a run with {describe_labels(labels)}, which cannot "
                "be checked against today's code without that function or solver of yours. "
                "Give it too among the varied values, or choose another folder."
            )

    def _our_code_is_unchanged(self, key: str) -> bool:
        """Whether a combination's runs are known to hold for today's source and libraries."""
        digests = known_digests(self._manifest, key)
        return any(digest.startswith(our_digest()) for digest in digests)


def _contains(value: Any, is_wanted: Callable[[Any], bool]) -> bool:
    """Whether a part of a scenario is a wanted value, or has one in its tables and lists."""
    if is_wanted(value):
        return True
    if isinstance(value, dict):
        return any(_contains(entry, is_wanted) for entry in value.values())
    if isinstance(value, list):
        return any(_contains(entry, is_wanted) for entry in value)
    return False

"""What a sweep is asked to run: its combinations of values, its policies and its seeds.

All of them are checked here, before any run starts and before anything is written.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bandit.exploration import Reward
from bandit.policy import Policy
from cran_opt.engine.engine import Engine
from cran_opt.engine.plans import purchases_of
from cran_opt.hindsight.benchmark import HindsightBenchmark
from cran_opt.policy_lookup import NamedPolicy, PolicyLike, find_policies
from cran_opt.runs.job import Job
from cran_opt.scenarios import loading
from cran_opt.scenarios.fields import in_other_power_unit
from cran_opt.scenarios.layers import normalised_key
from cran_opt.scenarios.scenario import Scenario
from cran_opt.sweeps.labels import (
    Label,
    Labels,
    cast_label,
    column_type_of,
    describe_labels,
    label_of,
)
from cran_opt.sweeps.tasks import Task, run_name
from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.options import SolveOptions

MAX_RUNS = 100_000
MAX_COMBINATIONS = 10_000
SOLVER_KEYS = ("solver", "links")
"""The keys that may be varied although they are not a scenario's."""

Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]
Vary = Mapping[str, Iterable[Any] | Mapping[Any, Any]]
Axis = list[tuple[Label, Any]]
"""The values of one varied key, each after its label."""


@dataclass(frozen=True, eq=False)
class Combination:
    """One value of each varied key, with a job for each policy."""

    labels: Labels
    jobs: list[Job]
    """They differ only in their policy, and have the sweep's first seed."""

    def columns(self, column_types: Mapping[str, str]) -> dict[str, Label]:
        """Its labels, as columns of these types hold them."""
        return {
            key: cast_label(self.labels[key], column_type)
            for key, column_type in column_types.items()
        }


@dataclass(frozen=True, eq=False)
class SweepGrid:
    """Every run that a sweep asks for: combinations × policies × seeds. `build_grid` makes one."""

    scenario: Scenario
    """The scenario before any key is varied."""
    solver_arguments: Mapping[str, Any]
    """The arguments of `SolveOptions.of`, before any is varied."""
    column_types: dict[str, str]
    """The varied keys, each with the type of its column."""
    combinations: list[Combination]
    seeds: list[int]

    @property
    def first_job(self) -> Job:
        """One job, from which to read what all the runs share."""
        return self.combinations[0].jobs[0]

    @property
    def policies(self) -> list[NamedPolicy]:
        """The policies in the user's order, with the options of the first combination."""
        return [job.policy for job in self.combinations[0].jobs]

    def tasks(self, column_types: Mapping[str, str]) -> Iterator[Task]:
        """Every run, labelled for a folder whose columns have these types.

        A seed's policies come together, so that a sweep which stops early has complete pairs.
        """
        for combination, seed in itertools.product(self.combinations, self.seeds):
            for job in combination.jobs:
                labels = combination.columns(column_types)
                labels |= {"policy": job.policy.name, "seed": seed}
                relevant = {key: labels[key] for key in labels if _affects(key, job.policy)}
                yield Task(
                    name=run_name(labels, labels),
                    labels=labels,
                    job=replace(job, seed=seed),
                    copy_group=run_name(labels, relevant),
                )


def policy_option(key: str) -> str | None:
    """The option that a key such as `policy.packages` sets, or None for any other key."""
    return key.split(".")[1] if key.startswith("policy.") else None


def set_same_value(key: str, other: str) -> bool:
    """Whether two dotted keys set one value: they are equal, or are its forms in watts and dBm."""
    return other == key or (other == in_other_power_unit(key) and policy_option(key) is None)


def build_grid(
    scenario: Scenario,
    policies: Policies,
    seeds: int | Iterable[int],
    vary: Vary | None,
    solver_arguments: Mapping[str, Any],
    reward: Reward | None,
    terminals: bool,
) -> SweepGrid:
    """Check the arguments of `sweep`, and make a job for each combination and policy."""
    names, sources = _read_policies(policies)
    seeds = _read_seeds(seeds)
    axes = _read_axes(vary)
    _check_size(axes, runs_per_combination=len(seeds) * len(sources))

    def jobs_at(values: Mapping[str, Any]) -> list[Job]:
        solver_values = {key: value for key, value in values.items() if key in SOLVER_KEYS}
        overrides = {key: value for key, value in values.items() if key not in SOLVER_KEYS}
        options = SolveOptions.of(**{**solver_arguments, **solver_values})
        varied_scenario = loading.scenario(scenario, overrides)
        jobs = []
        for policy in _with_names(find_policies(sources, varied_scenario.policy), names):
            job = Job(
                scenario=varied_scenario,
                policy=policy,
                seed=seeds[0],
                options=options,
                reward=reward,
                terminals=terminals,
            )
            _try_first_plan(job)
            jobs.append(job)
        return jobs

    combinations = []
    for choice in itertools.product(*axes.values()):
        labels = {key: label for key, (label, _) in zip(axes, choice, strict=True)}
        values = {key: value for key, (_, value) in zip(axes, choice, strict=True)}
        try:
            combinations.append(Combination(labels, jobs_at(values)))
        except InputError as error:
            if not labels:
                raise
            raise InputError(f"With {describe_labels(labels)}: {error}") from None

    column_types = {}
    for key, axis in axes.items():
        integers_only = _takes_only_integers(combinations[0].jobs[0].scenario, key)
        column_types[key] = column_type_of((label for label, _ in axis), integers_only)
    return SweepGrid(scenario, solver_arguments, column_types, combinations, seeds)


def _read_policies(given: Policies) -> tuple[Sequence[str | None], list[PolicyLike]]:
    """The name that the user gave each policy, or None, and the policies."""
    sources: list[PolicyLike]
    if isinstance(given, str):
        sources = [name for name in given.split(",") if name.strip()]
    elif isinstance(given, Policy | type) or not isinstance(given, Iterable):
        sources = [given]
    elif isinstance(given, Mapping):
        sources = list(given.values())
    else:
        sources = list(given)
    if not sources:
        raise InputError("A sweep needs at least one policy, such as cmab.")
    if isinstance(given, Mapping):
        return [str(name) for name in given], sources
    return [None] * len(sources), sources


def _read_seeds(given: Any) -> list[int]:
    """The seeds 0 to N − 1 for a count N, or else the seeds that are listed."""
    listed = range(given) if is_integer(given) else given
    seeds = []
    with suppress(TypeError):  # it is not a list, which is reported below
        seeds = list(itertools.islice(listed, MAX_RUNS + 1))
    if not seeds or not all(is_integer(seed, 0, 2**63 - 1) for seed in seeds):
        raise InputError(
            f"seeds is {given!r:.60}, but must be a count, 1 or more, or a list of integers "
            "from 0 to below 2**63."
        )
    if len(seeds) > MAX_RUNS:
        raise InputError(f"A sweep has at most {MAX_RUNS:,} runs. Give fewer seeds.")
    if duplicates := _duplicates(seeds):
        raise InputError(f"The seed {duplicates[0]} is given twice. Keep one.")
    return list(map(int, seeds))


def _read_axes(vary: Vary | None) -> dict[str, Axis]:
    """Each varied key, in its standard spelling, with its labels and values."""
    if vary is None:
        return {}
    if not isinstance(vary, Mapping):
        raise InputError('vary must be a dictionary, such as {"terminals.sinr_db": [10, 20]}.')
    axes: dict[str, Axis] = {}
    for typed_key, values in vary.items():
        key = normalised_key(typed_key)
        if key in ("policy", "policies", "seed", "seeds"):
            raise InputError(
                f"{key} cannot be varied here: a sweep has its own lists of policies and seeds. "
                "A policy's option is varied as policy.OPTION."
            )
        if any(set_same_value(key, other) for other in axes):
            raise InputError(f"{key} is varied twice. Give all its values in one list.")
        axes[key] = _read_axis(key, values)
    return axes


def _read_axis(key: str, values: Any) -> Axis:
    """One key's values, from a list or from a dictionary that names them."""
    named_values: Iterable[tuple[Any, Any]] = []
    if isinstance(values, Mapping):
        named_values = values.items()
    elif not isinstance(values, str | bytes):
        with suppress(TypeError):  # it is not a list, which is reported below
            named_values = ((value, value) for value in values)
    # One more than the limit is enough to refuse a list, which may have no end.
    named_values = itertools.islice(named_values, MAX_COMBINATIONS + 1)
    axis = [(label_of(key, name), value) for name, value in named_values]
    if not axis:
        raise InputError(f"To vary {key}, give a list of values, as in [1, 2], not {values!r:.60}.")
    if duplicates := _duplicates(cast_label(label, "text") for label, _ in axis):
        raise InputError(f"{key} has the value {duplicates[0]:.60} twice. Keep one.")
    return axis


def _check_size(axes: Mapping[str, Axis], runs_per_combination: int) -> None:
    combinations = math.prod(map(len, axes.values()))
    runs = combinations * runs_per_combination
    if combinations > MAX_COMBINATIONS or runs > MAX_RUNS:
        raise InputError(
            f"That is {runs:,} runs, of {combinations:,} combinations of values. "
            f"The limits are {MAX_RUNS:,} and {MAX_COMBINATIONS:,}: split the sweep."
        )


def _with_names(policies: list[NamedPolicy], names: Sequence[str | None]) -> list[NamedPolicy]:
    """The policies under the names that the user gave them, which must all differ."""
    policies = [
        replace(policy, name=name) if name else policy
        for policy, name in zip(policies, names, strict=True)
    ]
    if duplicates := _duplicates(policy.name for policy in policies):
        raise InputError(
            f"Two policies are called {duplicates[0]!r}. Give each once, or name them: with a "
            '`name` attribute, or in Python as policies={"one name": one, "another": other}.'
        )
    return policies


def _try_first_plan(job: Job) -> None:
    """Try a built-in policy's first plan, so that a bad option is one error, not many failed runs.

    A user's policy runs only in its worker, where a crash costs no more than its own run.
    """
    policy = job.policy.fresh()
    if job.policy.options and not job.policy.own and not isinstance(policy, HindsightBenchmark):
        engine = Engine(job.scenario, job.seed, job.frame_rules(), job.slots_to_play)
        try:
            policy.start(engine.setting)
            purchases_of(policy.decide(engine.due()[0]), engine.setting, False)
        except InputError as error:
            raise InputError(f"The policy {job.policy.name!r}: {error}") from None


def _affects(key: str, policy: NamedPolicy) -> bool:
    """Whether a key can change this policy's run. An option that it does not take cannot."""
    option = policy_option(key)
    return option is None or option in policy.options


def _takes_only_integers(scenario: Scenario, key: str) -> bool:
    """Whether a key is a count, such as `learning.slots`. The checked scenario's value shows it."""
    section, _, name = key.partition(".")
    value = getattr(getattr(scenario, section, None), name, None)
    if isinstance(value, tuple) and value:  # one value for each RRH or terminal
        value = value[0]
    return is_integer(value)


def _duplicates(items: Iterable[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]

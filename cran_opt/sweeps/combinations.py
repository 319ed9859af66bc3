"""What a sweep is asked to run: its points, policies and seeds, all checked before any run."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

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
from cran_opt.sweeps.labels import Label, Labels, cast, in_words, kind_of, label_of
from cran_opt.sweeps.tasks import Task, run_name
from formulations.arrays import is_integer
from formulations.errors import InputError
from formulations.options import SolveOptions

MAX_RUNS = 100_000
MAX_POINTS = 10_000
METHOD_KEYS = ("solver", "links")

Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]
Vary = Mapping[str, Iterable[Any] | Mapping[Any, Any]]


@dataclass(frozen=True, eq=False)
class Point:
    """One combination of the varied values, with a job for each policy."""

    labels: Labels
    jobs: list[Job]

    def columns(self, kinds: Mapping[str, str]) -> dict[str, Label]:
        return {key: cast(self.labels[key], kind) for key, kind in kinds.items()}


@dataclass(frozen=True, eq=False)
class Grid:
    """Make one with `build_grid`."""

    scenario: Scenario
    kinds: dict[str, str]
    """The type of each varied key's column."""
    points: list[Point]
    seeds: list[int]
    method: Mapping[str, Any]
    """The arguments of `SolveOptions.of`, before any is varied."""

    def tasks(self, kinds: Mapping[str, str]) -> Iterator[Task]:
        """Every run. A seed's policies come together, so that a stopped sweep has whole pairs."""
        for point, seed in itertools.product(self.points, self.seeds):
            for job in point.jobs:
                labels = {**point.columns(kinds), "policy": job.policy.name, "seed": seed}
                essence = {key: labels[key] for key in labels if _matters(key, job.policy)}
                name = run_name(labels, labels)
                yield Task(name, labels, replace(job, seed=seed), run_name(labels, essence))


def _matters(key: str, policy: NamedPolicy) -> bool:
    return not key.startswith("policy.") or key.split(".")[1] in policy.options


def build_grid(
    scenario: Scenario,
    policies: Policies,
    seeds: int | Iterable[int],
    vary: Vary | None,
    method: Mapping[str, Any],
    **job_options: Any,
) -> Grid:
    """`method` has the arguments of `SolveOptions.of`, and `job_options` the rest of a `Job`."""
    names, sources = _policies(policies)
    seeds, axes = _seeds(seeds), _axes(vary)
    size = math.prod(map(len, axes.values()))
    if size > MAX_POINTS or size * len(seeds) * len(sources) > MAX_RUNS:
        raise InputError(
            f"That is {size * len(seeds) * len(sources):,} runs, of {size:,} combinations of "
            f"values. The limits are {MAX_RUNS:,} and {MAX_POINTS:,}: split the sweep."
        )
    points = []
    for combination in itertools.product(*axes.values()):
        labels = {key: label for key, (label, _) in zip(axes, combination, strict=True)}
        values = {key: value for key, (_, value) in zip(axes, combination, strict=True)}
        try:
            changed = {key: values.pop(key) for key in METHOD_KEYS if key in values}
            shared = {
                "seed": seeds[0],
                "options": SolveOptions.of(**{**method, **changed}),
                **job_options,
            }
            there = loading.scenario(scenario, values)
            named = _named(names, find_policies(sources, there.policy))
            jobs = [_tried(Job(scenario=there, policy=policy, **shared)) for policy in named]
        except InputError as error:
            raise InputError(f"With {in_words(labels)}: {error}") if labels else error from None
        points.append(Point(labels, jobs))
    kinds = {
        key: kind_of((label for label, _ in axis), _counts(points[0].jobs[0].scenario, key))
        for key, axis in axes.items()
    }
    return Grid(scenario, kinds, points, seeds, method)


def _policies(given: Policies) -> tuple[Sequence[str | None], list[PolicyLike]]:
    """The name that the user gave each policy, if any, and the policies."""
    if isinstance(given, str):
        given = [name for name in given.split(",") if name.strip()]
    elif isinstance(given, Policy | type) or not isinstance(given, Iterable):
        given = [given]
    sources = list(given.values() if isinstance(given, Mapping) else given)
    if not sources:
        raise InputError("A sweep needs at least one policy, such as cmab.")
    return list(map(str, given)) if isinstance(given, Mapping) else [None] * len(sources), sources


def _named(names: Sequence[str | None], policies: list[NamedPolicy]) -> list[NamedPolicy]:
    policies = [
        replace(policy, name=name or policy.name)
        for name, policy in zip(names, policies, strict=True)
    ]
    if twice := _repeated(policy.name for policy in policies):
        raise InputError(
            f"Two policies are called {twice[0]!r}. Give each once, or name them: with a `name` "
            'attribute, or in Python as policies={"one name": one, "another": other}.'
        )
    return policies


def _tried(job: Job) -> Job:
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
    return job


def _seeds(given: int | Iterable[int]) -> list[int]:
    listed: Any = range(given) if is_integer(given) else given  # type: ignore[arg-type]
    seeds = []
    with suppress(TypeError):
        seeds = list(itertools.islice(listed, MAX_RUNS + 1))
    if not seeds or not all(is_integer(seed, 0, 2**63 - 1) for seed in seeds):
        raise InputError(
            f"seeds is {given!r:.60}, but must be a count, 1 or more, or a list of integers "
            "from 0 to below 2**63."
        )
    if len(seeds) > MAX_RUNS:
        raise InputError(f"A sweep has at most {MAX_RUNS:,} runs. Give fewer seeds.")
    if twice := _repeated(seeds):
        raise InputError(f"The seed {twice[0]} is given twice. Keep one.")
    return list(map(int, seeds))


def _axes(vary: Vary | None) -> dict[str, list[tuple[Label, Any]]]:
    """Each varied key as we spell it, with its labels and values."""
    if not isinstance(vary, Mapping | None):
        raise InputError('vary must be a dictionary, such as {"terminals.sinr_db": [10, 20]}.')
    axes: dict[str, list[tuple[Label, Any]]] = {}
    for typed, values in (vary or {}).items():
        key = normalised_key(typed)
        if key in ("policy", "policies", "seed", "seeds"):
            raise InputError(
                f"{key} cannot be varied here: a sweep has its own lists of policies and seeds. "
                "A policy's option is varied as policy.OPTION."
            )
        if any(overlap(key, other) for other in axes):
            raise InputError(f"{key} is varied twice. Give all its values in one list.")
        axes[key] = _axis(key, values)
    return axes


def _axis(key: str, values: Any) -> list[tuple[Label, Any]]:
    pairs: Any = values.items() if isinstance(values, Mapping) else ()
    if not isinstance(values, Mapping | str | bytes):
        with suppress(TypeError):
            pairs = ((value, value) for value in values)
    axis = [(label_of(key, name), value) for name, value in itertools.islice(pairs, MAX_POINTS + 1)]
    if not axis:
        raise InputError(f"To vary {key}, give a list of values, as in [1, 2], not {values!r:.60}.")
    if twice := _repeated(cast(label, "text") for label, _ in axis):
        raise InputError(f"{key} has the value {twice[0]:.60} twice. Keep one.")
    return axis


def overlap(key: str, other: str) -> bool:
    """Whether two spelt keys set the same value, in watts or in dBm."""
    return other == key or (other == in_other_power_unit(key) and not key.startswith("policy."))


def _counts(scenario: Scenario, key: str) -> bool:
    """Whether a key takes only integers."""
    section, _, name = key.partition(".")
    value = getattr(getattr(scenario, section, None), name, None)
    return is_integer(value[0] if isinstance(value, tuple) and value else value)


def _repeated(items: Iterable[Any]) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]

"""From what a user names as a policy to a fresh policy object for each run."""

import copy
import inspect
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from bandit.policy import Policy
from cran_opt.catalogue import BUILT_IN
from cran_opt.usercode.fingerprint import fingerprint
from cran_opt.usercode.importing import from_file
from formulations.errors import InputError, suggest

OWN = "your own"
"""The kind of a policy or a reward that is not built in."""

PolicyLike = str | Policy | type[Policy]
"""A built-in name, `file.py:Class`, a class, or an object."""


@dataclass(frozen=True, eq=False)
class NamedPolicy:
    """A policy that is ready to run, any number of times. Cloudpickle can send it to a worker."""

    name: str
    options: Mapping[str, Any]
    """What it took from the `[policy]` table."""
    own: bool
    """False for a built-in one, which is known by its class and options alone."""
    _prototype: Policy
    is_object: bool = True
    """Whether it was given as an object, and so took nothing from `[policy]`."""

    @property
    def kind(self) -> str:
        """Which built-in policy it is, under whatever name, or else `OWN`."""
        return OWN if self.own else str(built_in_name(type(self._prototype).__name__))

    @property
    def feedback(self) -> str:
        """What it says that it learns from."""
        stated = self._prototype.feedback
        return stated if isinstance(stated, str) else Policy.feedback

    def fresh(self) -> Policy:
        """A copy that no run has touched."""
        return copy.deepcopy(self._prototype)

    def made_again(self, options: Mapping[str, Any] | None = None) -> "NamedPolicy":
        """From a new call of its class, with these options or its own. An object stays as it is."""
        if self.is_object:
            return self
        options = dict(self.options if options is None else options)
        prototype = type(self._prototype)(**copy.deepcopy(options))
        return replace(self, options=options, _prototype=prototype)


def policy(name: str, /, **options: Any) -> Policy:
    """A built-in policy as an object, with these options in place of a scenario's `[policy]`."""
    if not isinstance(name, str):
        raise InputError(f"policy takes a name, such as 'cucb', not {name!r:.60}.")
    name, source = _source(name)
    named = _named(name, source, options)
    unknown = [key for key in options if key not in named.options]
    if unknown:
        key = unknown[0]
        known = inspect.signature(type(named.fresh())).parameters
        advice = suggest(key, known) if known else "It takes none."
        raise InputError(f"{key} is not an option of {name!r}. {advice}")
    made = named.fresh()
    if not named.own:
        vars(made).update(name=name, _made_with=(name, options))
    return made


def find_policies(given: Sequence[PolicyLike], table: Mapping[str, Any]) -> list[NamedPolicy]:
    """Policies that share one `[policy]` table. Each class takes the options that it names.

    An object is used as it is. An option that none of them takes is an error, or a warning if it
    belongs to a built-in policy, so that one scenario serves for comparing policies.
    """
    sources = [_source(each) for each in given]
    found = [_named(name, source, table) for name, source in sources]
    for key in table:
        if not any(key in each.options and not each.is_object for each in found):
            _report_unused(key, sources)
    return found


def _source(given: PolicyLike) -> tuple[str, Policy | type[Policy]]:
    source: Any = given
    if isinstance(given, str):
        name = given.strip().lower().replace("_", "-")
        if name in BUILT_IN:
            return name, _built_in(name)
        if ":" not in given and not name.endswith(".py"):
            raise InputError(
                f"There is no policy {given!r}. {suggest(given, BUILT_IN)} "
                "A policy of your own is written FILE.py:CLASS."
            )
        source = from_file(given.strip())
    cls = source if isinstance(source, type) else type(source)
    if not issubclass(cls, Policy) or inspect.isabstract(cls):
        raise InputError(
            f"{given!r:.80} is not a policy. Give a built-in name ({', '.join(BUILT_IN)}), "
            "or a subclass of cran_opt.Policy that defines decide(self, known)."
        )
    return str(getattr(source, "name", None) or cls.__name__), source


def built_in_name(class_name: str) -> str | None:
    return next((name for name, path in BUILT_IN.items() if path.endswith(f":{class_name}")), None)


def _built_in(name: str) -> type[Policy]:
    module, _, cls = BUILT_IN[name].partition(":")
    return getattr(import_module(module), cls)


def _named(name: str, source: Policy | type[Policy], table: Mapping[str, Any]) -> NamedPolicy:
    if isinstance(source, Policy):
        try:
            prototype = copy.deepcopy(source)
        except Exception as error:
            raise InputError(
                f"Each run needs its own copy of the policy {name!r}, but copying failed: {error}. "
                "Open files and connections in start(), not in __init__()."
            ) from error
        if made_with := vars(prototype).get("_made_with"):
            untouched = policy(made_with[0], **made_with[1])
            vars(untouched)["name"] = name
            if fingerprint(untouched) == fingerprint(prototype):  # then it is known by its options
                return NamedPolicy(name, made_with[1], False, prototype)
        return NamedPolicy(name, {}, True, prototype)
    parameters = inspect.signature(source).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    options = {key: value for key, value in table.items() if takes_all or key in parameters}
    try:
        inspect.signature(source).bind(**options)
    except TypeError as error:
        raise InputError(f"The policy {name!r}: {error}. Give it in the [policy] table.") from None
    prototype = source(**copy.deepcopy(options))
    ours = name in BUILT_IN and source is _built_in(name)
    return NamedPolicy(name, options, not ours, prototype, is_object=False)


def _report_unused(key: str, sources: Sequence[tuple[str, Policy | type[Policy]]]) -> None:
    names = " or ".join(repr(name) for name, _ in sources)
    owners = [name for name in BUILT_IN if key in inspect.signature(_built_in(name)).parameters]
    if owners:
        warnings.warn(
            f"policy.{key} is an option of {owners[0]!r}, and does nothing for {names}.",
            stacklevel=1,
        )
        return
    classes = [source for _, source in sources if isinstance(source, type)]
    known = [option for cls in classes for option in inspect.signature(cls).parameters]
    advice = suggest(key, known) if known else "Remove it: no options are taken here."
    raise InputError(f"policy.{key} is not an option of {names}. {advice}")

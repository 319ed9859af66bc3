"""The versions of the scenario format.

Version 2 has other defaults than version 1. A scenario that cran-opt saved gets its old defaults
written out, so that it draws what it drew. One that a user wrote gets today's defaults.
"""

from datetime import datetime
from typing import Any

from cran_opt.files.folder import Format
from cran_opt.scenarios.documents import Document
from cran_opt.scenarios.inherited_prices import series_in
from cran_opt.series.slots import clock_changes
from formulations.errors import InputError

_CARBON_UNIT = "g/kWh"
_PAPERS_GAINS = {"path_loss_db": [125.2, 36.3], "antenna_gain_dbi": 15, "shadowing_db": 8}


def _to_version_2(document: Document) -> Document:
    if "record" in document:  # only what cran-opt saved has this table
        try:
            _write_out_old_defaults(document)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"It has a [record] table, but is not as it was saved ({error!r}). "
                "Restore it, or remove that table."
            ) from None
    elif _is_a_copy_of_paper(document.get("channel")):
        document["channel"].setdefault("shadowing_mean", "linear")
    return document


def _is_a_copy_of_paper(channel: Any) -> bool:
    """The files from `cran-opt init` are. They keep its channels, as if based on it."""
    return isinstance(channel, dict) and _PAPERS_GAINS.items() <= channel.items()


def _write_out_old_defaults(document: Document) -> None:
    clock, market = document["clock"], document["market"]
    document["channel"].setdefault("shadowing_mean", "linear")
    if market["settlement"] != "given":
        market.setdefault("real_time_known", True)
    if _has_a_clock_change(clock, document["learning"]["slots"]):
        for series in document.get("series", {}).values():
            if series.get("repeat"):
                series.setdefault("timezone", "UTC")
    if "gate_closure" in market:
        clock.setdefault("timezone", "UTC")
    for key in ("renewable", "ahead", "spot", "sell", "real_time", "carbon_g_kwh"):
        for name in series_in(market.get(key)):
            if "file" in document["series"].get(name, {}):  # it may have stated no unit, or half
                unit = _CARBON_UNIT if key == "carbon_g_kwh" else market["unit"]
                market.setdefault("series_units", {})[name] = unit
    record = document["record"]
    record["defaults"] = without_fixed_ratings(record.get("defaults", {}), document)


def without_fixed_ratings(defaults: Document, document: Document) -> Document:
    """The defaults of a saved scenario that an override may work out again.

    Only a cycle has a default rating, so any other stays as if the user had given it.
    """
    series = document.get("series", {})
    fixed = [f"series.{name}.rated" for name in series if not series[name].get("repeat")]
    return {key: value for key, value in defaults.items() if key not in fixed}


def _has_a_clock_change(clock: Document, slots: int) -> bool:
    if "timezone" not in clock or "start" not in clock:
        return False
    from cran_opt.series.time_to_utc import time_zone  # imports pyarrow, which is slow

    zone, start = time_zone(clock["timezone"], "clock.timezone"), clock["start"]
    if not isinstance(start, datetime):
        start = datetime.fromisoformat(str(start))
    if start.tzinfo is None:
        start = start.replace(tzinfo=zone)
    return bool(clock_changes(zone, start, slots * clock["slot_minutes"]))


FORMAT = Format("scenario", upgrades=(_to_version_2,))


def in_words_of_version_1(document: Document) -> Document:
    """A resolved document without the keys that only repeat what version 1 took for granted.

    Fingerprints are of this, so that a scenario which means what it meant keeps the fingerprint
    that its stored runs have.
    """
    document = without_idle_keys(document)
    if document["channel"].get("shadowing_mean") == "linear":
        del document["channel"]["shadowing_mean"]
    return document


def without_idle_keys(document: Document) -> Document:
    """A resolved document without those keys of version 2 that have no effect in it."""
    channel = dict(document["channel"])
    if "file" in channel or channel["shadowing_db"] == 0:
        del channel["shadowing_mean"]
    market = dict(document["market"])
    if set(market.get("series_units", {}).values()) <= {_CARBON_UNIT, market["unit"]}:
        market.pop("series_units", None)
    return {**document, "channel": channel, "market": market}

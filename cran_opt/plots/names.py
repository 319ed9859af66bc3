"""What a reader calls a scenario's key or a summary's column, on an axis or above a column."""

import re
from collections.abc import Mapping
from typing import Any

from formulations.errors import InputError

Labels = Mapping[Any, str] | None
"""A user's own texts, by the name of a policy, a line, a key or a column."""

_KEYS = {
    "network.rrhs": "RRHs",
    "network.antennas": "Antennas at each RRH",
    "network.max_transmit_w": "Transmit limit (W)",
    "network.max_transmit_dbm": "Transmit limit (dBm)",
    "network.circuit_w": "Circuit power (W)",
    "network.circuit_dbm": "Circuit power (dBm)",
    "network.sleep_w": "Power asleep (W)",
    "network.fronthaul_bps_hz": "Fronthaul capacity (bit/s/Hz)",
    "terminals.information": "Information terminals",
    "terminals.energy": "Energy terminals",
    "terminals.sinr_db": "SINR target (dB)",
    "terminals.min_harvest_w": "Harvest target (W)",
    "terminals.min_harvest_dbm": "Harvest target (dBm)",
    "channel.error_db": "Channel error (dB)",
    "supply.renewable_w": "Renewable supply (W)",
    "battery.capacity_wh": "Battery capacity (Wh)",
    "battery.charge_w": "Charging limit (W)",
    "battery.discharge_w": "Discharging limit (W)",
    "sharing.max_w": "Line limit (W)",
    "learning.trials": "Trials in a frame, K",
    "learning.frames": "Frames in a slot, F",
    "learning.package_w": "Package size, ΔE (W)",
    "links": "Link mode",
}
"""Those keys whose own words would not do."""
_PRICES = {
    "market.ahead": "Ahead price",
    "market.spot": "Spot price",
    "market.sell": "Sell price",
    "market.real_time": "Real-time price",
    "market.renewable": "Renewable price",
    "market.import_tariff": "Import tariff",
    "battery.wear_price": "Wear price",
}
_UNITS = {
    "_bps_hz": "bit/s/Hz",
    "_g_kwh": "g/kWh",
    "_wh": "Wh",
    "_w": "W",
    "_dbm": "dBm",
    "_dbi": "dBi",
    "_db": "dB",
    "_deg": "degrees",
    "_minutes": "minutes",
    "_hours": "hours",
    "_m": "m",
}
"""By the ending of a key."""
_MONEY = {"cost": "Cost of a slot", "net_cost": "Net cost of a slot", "saving": "Saving in a slot"}
SHARES = {
    "saving_share": "Saving",
    "served_share": "Rate served",
    "left_out": "Frames left out",
}
"""The summary's columns that hold a share of 1, and are shown in percent."""
_OTHER_COLUMNS = {
    "stored_wh": "Stored at the end (Wh)",
    "solves": "Solves in a run",
    "failed": "Failed runs",
    "failures": "Failed frames",
}


def key_name(key: str, price_unit: str = "") -> str:
    """A varied key in words, with its unit: "Grid cap (W)" for `network.grid_cap_w`."""
    if key in _KEYS:
        return _KEYS[key]
    if key in _PRICES:
        return in_unit(_PRICES[key], price_unit)
    words, unit = key.partition(".")[2] or key, ""
    for ending, its_unit in _UNITS.items():
        if words.endswith(ending):
            words, unit = words.removesuffix(ending), its_unit
            break
    return in_unit(words.replace("_", " ").replace(".", " ").capitalize(), unit)


def column_name(column: str, currency: str = "", reference: str = "") -> str:
    """A column of a sweep's summary in words, with its unit. A saving names its `reference`."""
    if reference and column in ("saving", "saving_share"):
        return in_unit(f"Saving over {reference}", "%" if column in SHARES else currency)
    if column in _MONEY:
        return in_unit(_MONEY[column], currency)
    if column in SHARES:
        return in_unit(SHARES[column], "%")
    return _OTHER_COLUMNS.get(column, column.replace("_", " ").capitalize())


def in_unit(quantity: str, unit: str) -> str:
    return f"{quantity} ({unit})" if unit else quantity


def value_name(value: Any) -> str:
    """A varied value, with no needless decimals."""
    if isinstance(value, float):
        return f"{value:.12g}".replace("-", "−").replace("inf", "∞")
    return str(value)


def checked_labels(labels: Labels) -> dict[Any, str]:
    if not isinstance(labels, Mapping | None):
        raise InputError('labels must be a dictionary from names to texts, like {"cmab": "Ours"}.')
    texts = {name: str(text) for name, text in (labels or {}).items()}
    for text in texts.values():
        if re.search(r"[\a\b\t\v\f\r]", text):  # what Python makes of \alpha, \beta or \tau
            raise InputError(
                f"The label {text!r:.80} has a control character. Write a label with backslashes "
                'as a raw string, like r"$\\beta$".'
            )
    return texts

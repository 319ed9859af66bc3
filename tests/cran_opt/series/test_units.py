"""A unit that a file states is read or refused, and never replaced by a default."""

import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import cran_opt as co
from cran_opt.series.units import carbon_factor, price_factor, watts_factor
from tests.helpers import DATA

FAULTS = DATA / "faults"
TIMES = [f"2025-05-12T0{hour}:00Z" for hour in range(3)]
RECORDS = [{"time": time, "value": 64.5} for time in TIMES]


@pytest.fixture
def unit_of(tmp_path):
    def unit_of(content, column=None, **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "file").write_text(text, encoding="utf-8")
        return co.read_series(tmp_path / "file", column, **options).attrs["unit"]

    return unit_of


def table(head, cells="64.5", above="", below=""):
    return "\n".join([above, f"time;{head}", *(f"{time};{cells}" for time in TIMES), below])


@pytest.mark.parametrize(
    ("file", "g_kwh"),
    [
        ("carbon-kg.csv", 310),
        ("carbon-kg-snake.csv", 310),
        ("carbon-tonnes.csv", 620),
        ("carbon-pounds.csv", 362.873896),
        ("carbon-lbs-plain.csv", 362.873896),
        ("carbon-meta.json", 362.873896),
    ],
)
def test_carbon_is_read_in_its_own_unit(file, g_kwh):
    series = co.read_series(FAULTS / file)
    assert series.iloc[0] * carbon_factor(series.attrs["unit"]) == pytest.approx(g_kwh)


@pytest.mark.parametrize("name", ["CO2", "kg", "tons CO2/MWh", "short t CO2/MWh", "gCO2/MJ"])
def test_carbon_in_no_unit_or_an_unknown_one_is_refused(unit_of, name):
    with pytest.raises(co.InputError, match='Set its unit to "g/kWh"'):
        carbon_factor(unit_of(table(name)))


@pytest.mark.parametrize("file", ["price-unit-beside.json", "unit-as-words.csv"])
def test_a_price_keeps_its_unit_in_a_market_with_another(file):
    def scenario(unit):
        market = {"unit": unit, "settlement": "two-price", "ahead": "p", "real_time": "p"}
        changes = {"series.p": {"file": FAULTS / file}, "market": {**market, "renewable": 0}}
        return co.scenario("small", {**changes, "learning.slots": 1})

    per_watt_hour = co.read_series(FAULTS / file).iloc[0] / 1e6
    result = co.run(scenario("EUR/kWh"), "none", links="all", workers=1)
    assert result.trials["price_ahead"].to_numpy() == pytest.approx(per_watt_hour)
    with pytest.raises(co.InputError, match="currencies are not converted"):
        scenario("SEK/MWh")


HEADERS = {
    "EUR/MWh": [
        *("price_eur_mwh", "PriceEurMWh", "Price Eur Mwh", "EURMWh", "Price € / MWh", "EUR/MW/h"),
        *("euros per megawatt hour", "Price (EUR MWh-1)", "Price [EUR] per MWh", "Zone 1 EUR/MWh"),
        *("Price (EUR/MWh, EUR/tCO2)", "price-eur-mwh-dk1", "Preis in Euro pro MWh", "€·MWh⁻¹"),
        *("Price incl. 19% VAT [€/MWh]", "Prices 2024 EUR/MWh", "Price (EUR) (MWh)"),
        *("priceeurmwh", "Preis in € je MWh"),
    ],
    "USD/MWh": ["LBMP ($/MWHr)", "dollarsPerMWh"],
    "AUD/MWh": ["RRP ($AUD/MWh)", "AUD $/MWh"],
    "EUR/kWh": ["EUR_per_kWh", "Price per kWh (EUR)"],
    "ct/kWh": ["Price in EUR ct/kWh", "price_ct_kwh", "Preis (Cts/kWh)"],
    "eurocent/kWh": ["Prix (c€/kWh)"],
    "p/kWh": ["Unit rate (p/kWh)", "price_p_kwh", "GBp/kWh"],
    "øre/kWh": ["Pris (øre/kWh)"],
    "EUR": ["Euro Spot"],
    "DKK": ["SpotPriceDKK", "DKK price", "price_dkk_dk1"],
    "g/kWh": ["gCO2eq/kWh", "Carbon Intensity gCO₂eq/kWh (direct)", "co2_g_per_kwh", "g CO2-e/kWh"],
    "kg/MWh": ["kgCO2PerMWh", "kg of CO2 per MWh", "kg(CO2)/MWh"],
    "t/MWh": ["tonnes CO2e / MWh"],
    "Wh": ["Site energy Wh (B)", "energyWh", "watt-hours"],
    "kWh": ["kwh used", "Energy_kWh_total", "Roof W (kWh)", "Inverter 1 kWh (B)", "SolarkWh"],
    "MWh": ["SolarMWh", "OffshoreWindLt100MW_MWh", "DK1 MWh", "solarmwh"],
    "GWh": ["Phase C GWh", "site_g_gwh", "Wind (GWh)"],
    "W": ["PV 5 kW output (W)", "Power W avg", "PeakW", "pv_w"],
    "kW": [
        "p_kw",
        "pv_1_kw",
        "kW (AC)",
        "pv_10_kw",
        "Inverter 10 kW",
        "Thousand Oaks PV (kW)",
        *(
            "CAD building (kW)",
            "Building CAD (kW)",
            "Ron Solar (kW)",
            "euro_park_kw",
            "Wind 80 m kW",
        ),
    ],
    "MW": ["aFRRUpMW", "Flow (MWh/h)", "MWac", "Euro Wind Park [MW]", "Dollar Bay wind (MW)"],
    "W/m2": ["Irradiance (W/m2)"],
    None: ["Flow", "valeur", "Kr.sand", "LMP CT", "price w/ tax", "Roof W side", "5 kW array"],
}


def test_units_in_headers():
    index = pd.DatetimeIndex(TIMES)
    wanted = {name: unit for unit, names in HEADERS.items() for name in names}
    read = {name: co.read_series(pd.Series(1.5, index, name=name)) for name in wanted}
    assert {name: series.attrs["unit"] for name, series in read.items()} == wanted


@pytest.mark.parametrize(
    "content",
    [
        table("Price (EUR/GJ)"),
        table("Price (EUR/100kWh)"),
        table("Price (p/therm)"),
        table("Price (0.1 EUR/MWh)"),
        table("Price (thousand EUR/MWh)"),
        table("Price (kEUR/MWh)"),
        table("Price (HK$/kWh)"),
        table("Цена (руб/МВт·ч)"),
        table("Price per kWh"),
        table("Price (ct)"),
        table("Price (c)"),
        table("Price in p"),
        table("Price p per unit"),
        table("Price (k EUR/MWh)"),
        table("Price (Mio. EUR/MWh)"),
        table("Price (EUR/kW-month)"),
        table("Price", above="Prices in k EUR/MWh"),
        table("Price;Unit", "64.5;groats a bushel"),
        table("Price", above="Unit: groats"),
        table("Price", above="Prices (EUR/MWh) 12"),
        table("Price", above="Prices in $/MMBtu"),
        {"unit": "groats", "data": RECORDS},
    ],
)
def test_a_price_in_a_unit_that_cannot_be_converted_is_refused(unit_of, content):
    with pytest.raises(co.InputError, match=r"its unit|series' unit"):
        price_factor(unit_of(content), "EUR/MWh", 60)


@pytest.mark.parametrize(
    "name",
    [
        *("Energy (0.1 kWh)", "kWh x1000", "PV (kW/kWp)", "PV (5 kW)", "Meter 100 Wh"),
        *("Power (uW)", "power_uW", "power_uw", "P (nW)", "P (pW)", "P (µW)", "Energy (uWh)"),
        *("micro watts", "P (k W)", "watt-seconds", "watt-minutes", "kW·min", "E (kWs)"),
        *("Thousand kWh", "Energy (thousand kWh)"),
    ],
)
def test_a_scaled_power_is_not_taken_for_a_plain_one(unit_of, name):
    with pytest.raises(co.InputError, match="not power or energy"):
        watts_factor(unit_of(table(name)), 60)


@pytest.mark.parametrize(
    "content",
    [
        table("value", above="Day-ahead prices in EUR/MWh"),
        table("value", above="Prices (€/MWh) 2025"),
        table("value", above="# unit = EUR/MWh"),
        table("value", above="Currency;EUR\nUnit;MWh"),
        table("value", above="Fee (ct/kWh): 3\nUnit: EUR/MWh"),
        table("value", below="All prices are in EUR per MWh."),
        table("value", below="# EUR/MWh"),
        table("value\n;EUR/MWh"),
        table("value;load", "64.5;3", above="value and fee in EUR/MWh, load in MW"),
        table("value;Einheit", "64.5;€/MWh"),
        table("value;x", "64.5;EUR/MWh"),
        table("value;currency;unit", "64.5;EUR;MWH"),
        table("load;load_unit;value;value_unit", "3;MW;64.5;EUR/MWh"),
        table("load;unit;value;unit", "3;MW;64.5;EUR/MWh"),
        table("value", "64.5 €", above="Prices per MWh"),
        {"unit": "EUR / MWh", "time": TIMES, "value": [1, 2, 3]},
        {"currency": "EUR", "energy_unit": "MWh", "data": RECORDS},
        {"meta": {"units": "eur_per_mwh", "elevation_unit": "m"}, "result": {"rows": RECORDS}},
        {"description": "Spot prices in EUR/MWh", "data": RECORDS},
        {"units": {"value": "EUR/MWh", "time": "iso8601"}, "data": RECORDS},
        {"fields": [{"name": "time"}, {"name": "value", "unit": "EUR/MWh"}], "data": RECORDS},
        {"columns": ["t", "value"], "units": ["", "EUR/MWh"], "data": [[t, 1] for t in TIMES]},
        {"unit": {"numerator": "EUR", "denominator": "MWh"}, "multiplier": 1, "data": RECORDS},
        {"prices_eur_mwh": RECORDS},
        [{"unit": "EUR/MWh", "values": RECORDS}],
    ],
)
def test_a_unit_is_found_wherever_it_is_stated(unit_of, content):
    assert unit_of(content, "value") == "EUR/MWh"


@pytest.mark.parametrize(
    "content",
    [
        table("value (kW)", above="Values x 1000"),
        table("value (kW)", above="Multiplier;1,000"),
        table("value (kW)", below="All figures in thousands"),
        {"unit": "kW", "multiplier": 1000, "data": RECORDS},
        {"unit": "W", "meta": {"powerOfTenMultiplier": 1}, "data": RECORDS},
    ],
)
def test_a_scale_outside_the_header_is_refused_until_the_unit_is_set(unit_of, content):
    with pytest.raises(co.InputError, match="Set its unit"):
        watts_factor(unit_of(content), 60)
    assert unit_of(content, unit="MW") == "MW"


@pytest.mark.parametrize(
    "title",
    ["20 x 100 W panels", "Inverter X10", "* 100% solar", "multiplier: 1.0", "load in thousands"],
)
def test_a_note_that_does_not_scale_the_column(unit_of, title):
    assert unit_of(table("pv (kW);load", "1;2", above=title), "pv") == "kW"


@pytest.mark.parametrize(
    "content",
    [
        table("Price (EUR);Consumption;Unit", "80;3;kWh"),
        table("Price;Consumption;Unit", "80;3;kWh"),
        table("SpotPriceEUR", above="# Consumption in kWh"),
        table("Price (EUR)", above="# Volumes in kWh"),
        table("Spot (EUR)", above="# Energy in kWh"),
        table("Price", above="# Volumes in MWh"),
        table("Price", above="# Capacity in MW"),
        table("Price", above="# (c) 2025, exported by Ron Smith"),
    ],
)
def test_a_price_takes_no_unit_from_another_quantity(unit_of, content):
    assert price_factor(unit_of(content, 2), "EUR/MWh", 60) == 1


@pytest.mark.parametrize(
    "content",
    [
        table("Spot;VAT", "1;2", above="All prices excl. VAT in EUR/kWh"),
        table("DK1;Price", "1;2", above="Prices in EUR/kWh"),
        table("Sell;Buy (EUR/kWh)", "1;2"),
        table("Sell (EUR);Buy (EUR/kWh)", "1;2"),
        table("Price (EUR);Meter;Unit", "1;2;kWh"),
        table("Price (EUR);Consumption", "1;2", above="Unit: kWh"),
        table("Price", above="All values in kWh"),
        {"currency": "EUR", "volumeUnit": "kWh", "data": RECORDS},
    ],
)
def test_an_uncertain_unit_is_accepted_only_if_it_is_the_markets(unit_of, tmp_path, content):
    unit = unit_of(content, 2)
    passed_on = co.read_series(co.read_series(tmp_path / "file", 2)).attrs["unit"]
    for doubtful in (unit, passed_on):
        assert price_factor(doubtful, "EUR/kWh", 60) == 1
        with pytest.raises(co.InputError, match=r"whether the series is in EUR/kWh.*Set its unit"):
            price_factor(doubtful, "EUR/MWh", 60)


def test_a_unit_of_something_else_is_not_the_columns(unit_of):
    assert unit_of(table("value", above="Capacity (kW): 5\nA 5 kW array")) is None
    assert unit_of(table("sun;wind", "1;2", above="wind in MW"), "sun") is None
    assert unit_of(table("value;Generating unit", "1;Drax 2")) is None
    assert unit_of({"capacity": {"value": 5, "unit": "kW"}, "data": RECORDS}) is None
    assert unit_of(table("consumption;unit;currency", "1;kWh;NOK")) == "kWh"
    both = [{"unit": "kW", "data": RECORDS}, {"unit": "MW", "data": RECORDS}]
    assert [unit_of(both, sheet=f"{place}.data") for place in (1, 2)] == ["kW", "MW"]
    both = {"sun_unit": "kW", "wind_unit": "MW", "sun": RECORDS, "wind": RECORDS}
    assert [unit_of(both, sheet=name) for name in ("sun", "wind")] == ["kW", "MW"]


@pytest.mark.parametrize(
    "content",
    [
        table("value", above="Prices in EUR/MWh\nPrices in ct/kWh"),
        table("Price DKK", above="Prices in EUR/MWh"),
        {"unit": "EUR/MWh", "currency": "SEK", "data": RECORDS},
    ],
)
def test_units_that_disagree_are_refused_until_one_is_chosen(unit_of, content):
    with pytest.raises(co.InputError, match=r"several units.*Set unit"):
        unit_of(content)
    assert unit_of(content, unit="sek per mwh") == "SEK/MWh"


def test_rows_in_different_units_are_never_read_as_one(unit_of):
    text = f"time;value;unit\n{TIMES[0]};1;kW\n{TIMES[1]};2;kW\n{TIMES[2]};3;MW"
    with pytest.raises(co.InputError, match="mixes units"):
        unit_of(text, where={"unit": ["kW", "MW"]})
    assert unit_of(text, where={"unit": "kW"}) == "kW"
    assert unit_of(text.replace("MW", "KW").replace("2;kW", "2;ｋＷ")) == "kW"


@pytest.mark.parametrize("place", ["format", "sheet name", "cover", "footer"])
def test_a_unit_in_a_workbook(tmp_path, place):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["time", "value"], *([time, 64.5] for time in TIMES)]:
        sheet.append(row)
    if place == "format":
        for cell in sheet["B"][1:]:
            cell.number_format = '#,##0.00\\ [$€-407]"/MWh"'
    elif place == "sheet name":
        sheet.title = "EUR per MWh"
    elif place == "cover":
        book.create_sheet("About").append(["Unit", "EUR/MWh"])
    else:
        sheet.append(["Prices in EUR/MWh"])
    book.save(tmp_path / "book.xlsx")
    assert co.read_series(tmp_path / "book.xlsx").attrs["unit"] == "EUR/MWh"


def test_a_unit_in_the_metadata_of_pandas_and_parquet(tmp_path):
    frame = pd.DataFrame({"value": 1.5}, pd.DatetimeIndex(TIMES, name="time"))
    fields = [pa.field("time", pa.string()), pa.field("v", pa.float64(), metadata={"units": "MW"})]
    stored = pa.table([TIMES, [1.5] * 3], schema=pa.schema(fields))
    pyarrow.parquet.write_table(stored, tmp_path / "field.parquet")
    frame.attrs["unit"] = "MW"
    frame.to_parquet(tmp_path / "attrs.parquet")
    for source in (frame, tmp_path / "field.parquet", tmp_path / "attrs.parquet"):
        assert co.read_series(source).attrs["unit"] == "MW"


def test_a_corrected_unit_stays_when_the_series_is_passed_on():
    mislabelled = pd.Series(1.5, pd.DatetimeIndex(TIMES), name="Sun (W)")
    assert co.read_series(co.read_series(mislabelled, unit="kW")).attrs["unit"] == "kW"


def test_values_with_no_times_keep_their_unit():
    sun = pd.Series([0.002], name="Sun (kW)")
    changes = {"series.pv": {"values": sun}, "supply.renewable_w": "pv", "learning.slots": 1}
    result = co.run(co.scenario("small", changes), "none", links="all", workers=1)
    assert result.trials["renewable_w"].to_numpy() == pytest.approx(2)

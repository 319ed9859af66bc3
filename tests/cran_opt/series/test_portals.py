"""Small files in the forms that markets and weather services export.

Each is written here from known instants, and its values count 0.5, 1.5, ... in time order.
"""

import json

import numpy as np
import pandas as pd
import pytest

from cran_opt import InputError, read_series

PORTALS = {}


def portal(start, count, step="1h", zone="UTC", unit=None, asks=None, **options):
    """Register a writer. `asks` is the option without which the file must be refused."""

    def register(write):
        times = pd.date_range(pd.Timestamp(start, tz=zone), periods=count, freq=step)
        PORTALS[write.__name__] = (write, times, unit, asks, options)
        return write

    return register


def lines(head, rows, foot=""):
    return head + "\n" + "\n".join(rows) + "\n" + foot


def comma(value):
    return f"{value:.2f}".replace(".", ",")


def american(t):
    return f"{t.month}/{t.day}/{t.year} {(t.hour - 1) % 12 + 1}:{t:%M:%S %p}"


def number_in_day(t, minutes):
    return (t - t.normalize()) // pd.Timedelta(minutes=minutes) + 1


def is_repeat(t):
    return (t - pd.Timedelta(hours=1)).hour == t.hour


def after(t, minutes=60):
    return t + pd.Timedelta(minutes=minutes)


@portal("2024-11-02", 73, zone="America/New_York", asks="where", column="total_lmp_da",
        where={"pnode_name": "AECO"}, date_order="mdy")  # fmt: skip
def pjm(rows):
    head = "datetime_beginning_utc,datetime_beginning_ept,pnode_id,pnode_name,voltage,total_lmp_da"
    return lines(
        head,
        (
            f"{american(t.tz_convert('UTC'))},{american(t)},{node},,{v + extra}"
            for t, v in rows
            for node, extra in (("1,PJM-RTO", 7), ("51291,AECO", 0))
        ),
    )


def ercot(rows):
    return lines(
        "DeliveryDate,HourEnding,SettlementPoint,SettlementPointPrice,DSTFlag",
        (f"{t:%m/%d/%Y},{t.hour + 1:02}:00,HB_NORTH, {v},{'NY'[is_repeat(t)]}" for t, v in rows),
    )


@portal("2024-11-03", 25, zone="America/Chicago", asks="timezone", timezone="America/Chicago")
def ercot_autumn(rows):
    return ercot(rows)


@portal("2024-11-03", 25, zone="America/Chicago", timezone="America/Chicago")
def ercot_sorted_by_price(rows):
    return ercot(sorted(rows, key=lambda row: row[1] * 7 % 11))


@portal("2024-03-10", 23, zone="America/Chicago", timezone="America/Chicago")
def ercot_spring(rows):
    return ercot(rows)


@portal("2024-11-03", 100, "15min", "America/Chicago", timezone="America/Chicago")
def ercot_quarter_hours(rows):
    return lines(
        "Delivery Date,Delivery Hour,Delivery Interval,Repeated Hour Flag,Price",
        (
            f"{t:%m/%d/%Y},{t.hour + 1},{t.minute // 15 + 1},{'NY'[is_repeat(t)]},{v}"
            for t, v in rows
        ),
    )


@portal("2024-11-02", 73, zone="America/Chicago", timezone="US/Central")
def ercot_load(rows):
    return lines(
        "Hour Ending,COAST",
        (f'{t:%m/%d/%Y} {t.hour + 1:02}:00{" DST" * is_repeat(t)},"{v:,}"' for t, v in rows),
    )


@portal("2024-11-03", 25, zone="America/New_York", timezone="America/New_York", column="LMP")
def iso_new_england(rows):
    head = '"C","Day-Ahead Report"\n"C","Report for: 11/03/2024 - 11/03/2024"\n'
    head += '"H","Date","Hour Ending","Location ID","LMP"\n"H","Date","HE","String","Number"'
    body = (f'"D","{t:%m/%d/%Y}","{t.hour + 1:02}{"X" * is_repeat(t)}","4000",{v}' for t, v in rows)
    return lines(head, body, '"T","25 lines"')


@portal("2024-11-03", 25, zone="America/Los_Angeles", unit="MW", column="MW", asks="where",
        where="LMP_TYPE=LMP")  # fmt: skip
def caiso(rows):
    stamp = "%Y-%m-%dT%H:%M:%S-00:00"
    utc = [(t.tz_convert("UTC"), t, v) for t, v in sorted(rows, key=lambda row: row[1] * 7 % 11)]
    return lines(
        "INTERVALSTARTTIME_GMT,INTERVALENDTIME_GMT,OPR_DT,OPR_HR,LMP_TYPE,MW",
        (
            f"{u:{stamp}},{after(u):{stamp}},{t:%F},{t.hour + 1},{kind},{v if kind == 'LMP' else 0}"
            for kind in ("LMP", "MCC")
            for u, t, v in utc
        ),
    )


@portal("2024-01-01", 576, "5min", "Etc/GMT-10", asks="stamps", column="RRP", timezone="UTC+10",
        stamps="end")  # fmt: skip
def aemo(rows):
    return lines(
        "REGION,SETTLEMENTDATE,TOTALDEMAND,RRP,PERIODTYPE",
        (f"NSW1,{after(t, 5):%Y/%m/%d %H:%M:%S},6574.92,{v},TRADE" for t, v in rows),
    )


@portal("2024-03-30", 71, zone="Europe/Berlin", timezone="Europe/Berlin", stamps="end")
def meter_read_at_the_end_in_spring(rows):
    return lines("Zeit;Wert", (f"{after(t):%d.%m.%Y %H:%M};{comma(v)}" for t, v in rows))


@portal("2024-10-26", 292, "15min", "Europe/Berlin", timezone="Europe/Berlin", stamps="end")
def meter_read_at_the_end_in_autumn(rows):
    return lines("Zeit;Wert", (f"{after(t, 15):%d.%m.%Y %H:%M};{comma(v)}" for t, v in rows))


def elexon(rows):
    return lines(
        "Settlement Date,Settlement Period,System Sell Price(£/MWh)",
        (f"{t:%d/%m/%Y},{number_in_day(t, 30)},{v}" for t, v in rows),
    )


@portal("2024-10-26", 146, "30min", "Europe/London", "GBP/MWh", timezone="Europe/London")
def elexon_autumn(rows):
    return elexon(rows)


@portal("2024-03-31", 46, "30min", "Europe/London", "GBP/MWh", timezone="Europe/London")
def elexon_spring_day(rows):
    return elexon(rows)


@portal("2024-06-01", 96, "30min", "Europe/London", column="systemSellPrice")
def elexon_api(rows):
    records = [
        {
            "settlementDate": f"{t:%F}",
            "settlementPeriod": number_in_day(t, 30),
            "startTime": f"{t.tz_convert('UTC'):%FT%TZ}",
            "createdDateTime": f"{after(t.tz_convert('UTC'), 1500):%FT%TZ}",
            "systemSellPrice": v,
        }
        for t, v in reversed(rows)
    ]
    return json.dumps({"metadata": {"datasets": ["DISEBSP"]}, "data": records})


@portal("2021-03-27", 71, zone="Europe/Oslo", unit="EUR/MWh", asks="column", column="Tromsø",
        timezone="CET")  # fmt: skip
def nord_pool_archive(rows):
    body = [
        f"{t:%d-%m-%Y};{t.hour:02}\xa0-\xa0{(t.hour + 1) % 24:02};1,00;{comma(v)}" for t, v in rows
    ]
    body.insert(26, "28-03-2021;02\xa0-\xa003;;")
    head = "Elspot Prices in EUR/MWh;;;\nData was last updated 31-12-2021;;;\n;Hours;SYS;Tromsø"
    return lines(head, body).encode("cp1252")


@portal("2024-10-27", 25, zone="Europe/Oslo", unit="EUR", timezone="Europe/Oslo")
def nord_pool_portal(rows):
    return lines(
        "Delivery Start (CET);Delivery End (CET);NO1 Price (EUR)",
        (f"{t:%d.%m.%Y %T};{after(t):%d.%m.%Y %T};{v}" for t, v in rows),
        "Min:;;0.5\nMax:;;24.5\nAverage:;;12.5\n",
    )


@portal("2024-10-27", 25, zone="Europe/Madrid", asks="time", time=[1, 2, 3, 4], column=6,
        timezone="Europe/Madrid")  # fmt: skip
def omie(rows):
    body = (f"{t:%Y;%m;%d};{number_in_day(t, 60)};1.25;{v};" for t, v in rows)
    return lines("MARGINALPDBC;", body, "*")


@portal("2024-03-30", 71, zone="Europe/Rome", time=["Data", "Ora"], timezone="Europe/Rome")
def gme(rows):
    return lines("Data;Ora;PUN", (f"{t:%Y%m%d};{number_in_day(t, 60)};{comma(v)}" for t, v in rows))


@portal("2024-04-01", 96, "30min", "Asia/Tokyo", "JPY/kWh", asks="encoding", encoding="shift_jis",
        time=["受渡日", "時刻コード"], timezone="Asia/Tokyo")  # fmt: skip
def jepx(rows):
    body = (f"{t:%Y/%m/%d},{number_in_day(t, 30)},{v}" for t, v in rows)
    return lines("受渡日,時刻コード,システムプライス(円/kWh)", body).encode("shift_jis")


@portal("2024-10-26", 73, zone="Europe/Berlin", unit="EUR/MWh", timezone="Europe/Berlin")
def entsoe_with_labels(rows):
    def stamp(t):
        return f"{t:%d/%m/%Y %T}" + (f" ({t:%Z})" if (t.day, t.hour) == (27, 2) else "")

    return lines(
        '"MTU (CET/CEST)","Area","Day-ahead Price (EUR/MWh)","Intraday Price (EUR/MWh)"',
        (f'"{stamp(t)} - {stamp(after(t))}","BZN|DE-LU","{v}",""' for t, v in rows),
    )


@portal("2024-10-26", 73, zone="Europe/Berlin", unit="EUR/MWh")
def energy_charts(rows):
    return lines(
        'Date (GMT+2),Day Ahead Auction (DE-LU)\n,"Price (EUR/MWh, EUR/tCO2)"',
        (f"{t.isoformat(timespec='minutes')},{v}" for t, v in rows),
    )


@portal("2024-10-27", 100, "15min", "Europe/Berlin", "MW", timezone="Europe/Berlin")
def grid_operator(rows):
    return lines(
        "Datum;Zeitzone;von;bis;Solar [MW]",
        (f"{t:%d.%m.%Y;%Z;%H:%M};{after(t, 15):%H:%M};{comma(v)}" for t, v in rows),
    )


@portal("2024-01-15", 48, zone="Europe/Prague", timezone="Europe/Prague")
def range_without_spaces(rows):
    return lines("time,price", (f"{t:%F %H:%M}-{after(t):%H:%M},{v}" for t, v in rows))


@portal(
    "2023-06-01", 48, unit="Wh/m^2", asks="timezone", timezone="UTC", column="ALLSKY_SFC_SW_DWN"
)
def nasa_power(rows):
    head = "-BEGIN HEADER-\nDates (month/day/year): 06/01/2023 through 06/02/2023 in UTC\n"
    head += "Location: Latitude  52.5   Longitude 13.4\nThe value for missing data: -999\n"
    head += "ALLSKY_SFC_SW_DWN     All Sky Irradiance (Wh/m^2)\n-END HEADER-\n"
    body = (f"{t.year},{t.month},{t.day},{t.hour},{v},11.2" for t, v in rows)
    return lines(head + "YEAR,MO,DY,HR,ALLSKY_SFC_SW_DWN,T2M", body)


@portal("2023-06-01", 48, asks="missing", timezone="UTC", missing=-999)
def nasa_power_not_yet_known(rows):
    body = [f"{t.year},{t.day_of_year},{t.hour},{v}" for t, v in rows]
    return lines("YEAR,DOY,HR,WS50M", [*body, "2023,154,0,-999.0", "2023,154,1,-999.0"])


@portal("2023-06-01", 48, timezone="UTC")
def nasa_power_json(rows):
    values = {f"{t:%Y%m%d%H}": v for t, v in rows}
    point = {"type": "Point", "coordinates": [13.4, 52.5, 40]}
    return json.dumps({"geometry": point, "properties": {"parameter": {"WS50M": values}}})


@portal("2024-01-01", 48, unit="W/m²", timezone="GMT", column="shortwave_radiation")
def open_meteo(rows):
    head = "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation\n"
    head += "52.52,13.42,38.0,0,GMT,GMT\n\ntime,temperature_2m (°C),shortwave_radiation (W/m²)"
    return lines(head, (f"{t:%FT%H:%M},3.1,{v}" for t, v in rows))


@portal("2024-01-01", 48, unit="km/h")
def open_meteo_json(rows):
    hourly = {"time": [int(t.timestamp()) for t, _ in rows], "wind": [v for _, v in rows]}
    units = {"time": "unixtime", "wind": "km/h"}
    return json.dumps({"latitude": 52.5, "hourly_units": units, "hourly": hourly}, indent=1)


@portal("2019-01-01", 48, zone="Etc/GMT+7", unit="w/m2", column="GHI", timezone="UTC-7",
        stamps="middle")  # fmt: skip
def nsrdb(rows):
    head = "Source,Location ID,City,Latitude,Longitude,Time Zone,Elevation,GHI Units\n"
    head += "NSRDB,149190,-,39.73,-105.18,-7,1820,w/m2\nYear,Month,Day,Hour,Minute,GHI,DNI,"
    return lines(head, (f"{t.year},{t.month},{t.day},{t.hour},30,{v},0," for t, v in rows))


@portal("2023-01-31", 48, zone="Etc/GMT+7", unit="W/m^2", asks="year", column="GHI", year=2023,
        timezone="-07:00")  # fmt: skip
def tmy3(rows):
    head = '724666,"DENVER/CENTENNIAL",CO,-7.0,39.742,-105.179,1829\n'
    head += "Date (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),GHI source"
    return lines(
        head, (f"{t:%m/%d}/{1990 + 3 * t.month},{t.hour + 1:02}:00,{v},1" for t, v in rows)
    )


@portal("2023-01-01", 48, zone="Etc/GMT+6", unit="W", asks="year", year=2023, timezone="Etc/GMT+6")
def typical_year_with_totals(rows):
    head = '"Hourly data"\n"Losses (%)","14"\n"","Jan","0"\n\n"Month","Day","Hour","AC Output (W)"'
    body = (f'"{t.month}","{t.day}","{t.hour}","{v}"' for t, v in rows)
    return lines(head, body, '"Totals"," "," ","1152"')


@portal("2023-01-01", 48, unit="kW", year=2023, timezone="UTC")
def system_advisor_model(rows):
    body = (f'"{t:%b} {t.day}, {t:%I:%M} {t:%p}",{v}' for t, v in rows)
    return lines("Time stamp,System power generated | (kW)", body)


@portal("2023-01-01 00:11", 48, unit="W", timezone="UTC", column="P")
def pvgis(rows):
    head = "Latitude (decimal degrees):\t55.829\n\nSlope: 35 deg.\ntime,P,G(i)"
    foot = "\nP: PV system power (W)\nG(i): Irradiance (W/m2)\n\nPVGIS (c) Union, 2001-2026"
    return lines(head, (f"{t:%Y%m%d:%H%M},{v},0.0" for t, v in rows), foot)


@portal("2024-05-01", 48, "30min", column="ghi")
def solcast(rows):
    return lines(
        "ghi,period_end,period", (f"{v},{after(t, 30):%FT%T}.0000000Z,PT30M" for t, v in rows)
    )


@portal("2024-01-01", 48, timezone="UTC", column="F")
def weather_service(rows):
    body = (f"       3987;{t:%Y%m%d%H};   10;{v:7};eor" for t, v in rows)
    return lines("STATIONS_ID;MESS_DATUM;QN_3;   F;eor", body)


@portal("2024-01-01", 48, unit="kW", timezone="UTC", column="Power")
def data_logger(rows):
    head = '"TOA5","Site","CR1000","1234"\n"TIMESTAMP","RECORD","Power","Volt"\n'
    head += '"TS","RN","kW","V"\n"","","Avg","Smp"'
    return lines(head, (f'"{t:%F %T}",{k},{v},12.1' for k, (t, v) in enumerate(rows)))


@portal("2024-01-12", 48, unit="USD", timezone="UTC")
def saved_by_american_excel(rows):
    body = (f"{t.month}/{t.day}/{t:%y} {t.hour}:00,${v:.2f} ,," for t, v in rows)
    return "\ufeff" + lines("Prices,,,\n,,,\nTime,Price,,", body, ",,,\n,,,").replace("\n", "\r\n")


@portal("2024-03-01", 48, unit="ct/kWh", timezone="UTC")
def saved_by_german_excel(rows):
    body = (f"{t:%d.%m.%Y}\t{t.hour}\t{comma(v)}" for t, v in rows)
    body = [row if "\t0\t" in row else row[10:] for row in body]  # merged cells
    return lines('Datum\tStunde\t"Preis\n[ct/kWh]"', body, "Summe\t\t1.152,00").encode("utf-16")


@portal("2024-02-01", 48, asks="date_order", timezone="UTC", date_order="dmy")
def day_or_month_first(rows):
    return lines("time,price", (f"{t:%d/%m/%Y %H:%M},{v}" for t, v in rows))


@portal("2024-02-28", 72, timezone="UTC")
def month_names(rows):
    return lines("When|Price", (f"{t:%A, %B %d, %Y %I %p}|{v}" for t, v in rows))


@portal("2024-02-28", 72, timezone="UTC")
def short_month_names(rows):
    return lines("Date,Hour,HOEP", (f"{t:%d-%b-%y},{t.hour + 1},{v}" for t, v in rows))


@portal("2024-01-01", 48, timezone="UTC")
def excel_day_numbers(rows):
    return lines("Date,Load", (f"{45292 + k / 24:.5f},{v}" for k, (_, v) in enumerate(rows)))


@portal("2024-01-01", 48)
def epoch_without_header(rows):
    return "\n".join(f"{t.timestamp() * 1000:.0f} {v}" for t, v in rows)


@portal("2024-01-01", 48, timezone="UTC")
def aligned_columns(rows):
    return lines("# date       hour  price", (f"  {t:%F}  {t:%H:%M}  {v:6}" for t, v in rows))


@portal("2024-01-01", 48, timezone="UTC", column="price")
def printed_by_pandas(rows):
    frame = pd.DataFrame([(t.tz_localize(None), 3, v) for t, v in rows])
    return frame.to_string(index=False, header=["time", "load", "price"])


@portal("2024-01-01", 48)
def unnamed_pandas_series(rows):
    return pd.Series(dict(rows)).to_csv()


@portal("2024-01-01", 48, unit="kWh", timezone="UTC", time="Date,Time")
def midnight_closes_the_day(rows):
    return lines("Date,Time,kwh used", (f"{t:%F},{after(t):%H:%M},{v}" for t, v in rows))


@portal("2024-01-01", 48, unit="MW", timezone="UTC")
def a_column_named_by_its_unit(rows):
    return lines("Source,Us\ninterval_end,MW", (f"{after(t):%F %T},{v}" for t, v in rows))


@portal("2024-01-01", 48, unit="EUR/MWh")
def rows_in_json(rows):
    data = [
        {"start_timestamp": t.timestamp() * 1000, "end_timestamp": after(t).timestamp() * 1000}
        | {"marketprice": v, "unit": "Eur/MWh"}
        for t, v in rows
    ]
    return json.dumps({"object": "list", "data": data})


@portal("2024-01-01", 48, timezone="UTC", asks="where", where={"respondent": "TEX"})
def eia(rows):
    data = [
        {"period": f"{t:%FT%H}", "respondent": name, "value": str(v + len(name) - 3)}
        for t, v in rows
        for name in ("TEX", "MISO")
    ]
    return json.dumps({"response": {"total": "96", "data": data}})


def written(name, folder):
    write, times, *_ = PORTALS[name]
    content = write(list(zip(times, (np.arange(len(times)) + 0.5).tolist(), strict=True)))
    path = folder / "export.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", PORTALS)
def test_an_export_is_read_rightly(name, tmp_path):
    _, times, unit, _, options = PORTALS[name]
    series = read_series(written(name, tmp_path), **options)
    assert list(series.index) == list(times)
    assert str(series.index.tz) == "UTC"
    assert series.tolist() == (np.arange(len(times)) + 0.5).tolist()
    assert series.attrs["unit"] == unit


@pytest.mark.parametrize("name", [name for name, entry in PORTALS.items() if entry[3]])
def test_without_the_option_it_needs_an_export_is_refused_by_that_name(name, tmp_path):
    *_, asks, options = PORTALS[name]
    with pytest.raises(InputError, match=rf"(with|[sS]et) {asks}\b"):
        read_series(written(name, tmp_path), **{k: v for k, v in options.items() if k != asks})

"""The public data nearest to each paper's. It is not distributed with edgeaq; these are its GitHub sources.

    colocation/cumcm.csv           2019 CUMCM problem D, hourly, in edgeaq's names (wxj630/Math-Modeling-BAO)
    daily/zhejiang/*.csv           ShuyaoHong/aqistudy
    daily/beijing_2013_2017.csv    qhzhang87/China-AQI-Shiny-App
    daily/shanghai_2013_2019.csv   jgp1755684677/big_data_honmework
    daily/shanghai_weather.csv     qiaozhucherry/COVID_air_quality_prediction

Published indices differ between sources, so grades are computed here, on the scale of the papers' time.
"""

from pathlib import Path

import pandas as pd

from edgeaq.quantities import POLLUTANTS
from edgeaq.scales import SCALES


def cumcm(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "colocation/cumcm.csv", index_col="time").dropna()


def zhejiang(folder: Path) -> list[pd.DataFrame]:
    """Each of its eleven cities in 2016, the last whole year."""
    columns = {1: "date", 5: "pm25", 6: "pm10", 7: "so2", 8: "co", 9: "no2", 10: "o3"}
    return [_days(path, columns).loc["2016"] for path in sorted(folder.glob("daily/zhejiang/*.csv"))]


def beijing(folder: Path) -> pd.DataFrame:
    """2016, whose mix of grades is closest to that of the paper's mining area."""
    columns = {0: "date", 3: "pm25", 4: "pm10", 5: "so2", 6: "co", 7: "no2", 8: "o3"}
    return _days(folder / "daily/beijing_2013_2017.csv", columns, skiprows=1).loc["2016"]


def shanghai(folder: Path) -> pd.DataFrame:
    columns = {1: "date", 5: "pm25", 6: "pm10", 7: "so2", 8: "no2", 9: "co", 10: "o3"}
    names = {
        "avgtemp": "temperature",
        "avgrh": "humidity",
        "avgp": "pressure",
        "avgws": "wind_speed",
        "precipitation": "precipitation",
    }
    weather = pd.read_csv(folder / "daily/shanghai_weather.csv", index_col="date", parse_dates=True)
    days = _days(folder / "daily/shanghai_2013_2019.csv", columns)
    return days.join(weather[list(names)].rename(columns=names)).dropna()


def with_next_grade(days: pd.DataFrame) -> pd.DataFrame:
    """The days that have a morrow, each with its grade."""
    return days.join(days["grade"].shift(-1, freq="D").rename("next_grade"), how="inner")


def _days(path: Path, columns: dict[int, str], skiprows: int = 0) -> pd.DataFrame:
    """The days with all six pollutants (0 stands for missing), with their `aqi` and `grade` from 0."""
    table = pd.read_csv(path, header=None, skiprows=skiprows)[list(columns)].rename(columns=columns)
    days = table.set_index(pd.to_datetime(table["date"]))[list(POLLUTANTS)]
    days = days[~days.index.duplicated() & (days > 0).all(axis=1)].sort_index()
    indices = [SCALES["cn-2012"].daily_index(day) for day in days.to_dict("records")]
    return days.assign(aqi=[index.value for index in indices], grade=[index.level - 1 for index in indices])

"""A folder of cities' histories, listed in its `sites.csv`."""

import csv
from pathlib import Path
from typing import NamedTuple

from edgeaq.errors import UserError
from edgeaq.scales import SCALES
from edgeaq.times import HOUR, parse_zone
from trainer.estimators.learning import progress
from trainer.forecast.study import Study, study_of
from trainer.offline.history import Hours, weather_hours
from trainer.tables import TableOptions, read_table

LIST = "sites.csv"
LIST_COLUMNS = ("site", "country", "timezone", "use", "licence", "source")
SCALE = SCALES["us-2024"]  # only decides which days count as complete: the fit knows no scale


class City(NamedTuple):
    name: str
    region: str  # its country. Neighbours share their weather, so each region weighs the same.
    credit: str
    study: Study


def read_cities(folder: Path, use: str = "ship") -> list[City]:
    """Return the cities whose `use` in the list is the given one. Each is in SITE.csv or SITE.csv.gz."""
    try:
        with (folder / LIST).open(encoding="utf-8-sig", newline="") as file:
            listed = list(csv.DictReader(file, restval=""))
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(f"cannot read {folder / LIST}: {getattr(error, 'strerror', error)}") from None
    if not listed or not listed[0].keys() >= set(LIST_COLUMNS):
        raise UserError(f"{folder / LIST} needs a row for each city, with {', '.join(LIST_COLUMNS)}")
    sites = [site for site in listed if site["use"] == use]
    if not sites:
        raise UserError(f"no row of {folder / LIST} has the use {use}")
    cities = []
    with progress("cities", len(sites)) as bar:
        for site in sites:
            cities.append(_city(folder, site))
            bar.update()
    return cities


def _city(folder: Path, site: dict[str, str]) -> City:
    name = site["site"]
    path = packed if (packed := folder / f"{name}.csv.gz").exists() else folder / f"{name}.csv"
    try:
        table, zone = read_table([path], TableOptions(site["timezone"])), parse_zone(site["timezone"])
        if table.daily:
            raise UserError("its table is of days, and the fit needs hours")
        means = weather_hours(table, zone)  # an agency's hours need none of a cheap sensor's screening
        study = study_of(table, Hours(means, max(means) + HOUR, {}), zone, SCALE)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    return City(name, site["country"], f"{name}: {site['source']} ({site['licence']})", study)

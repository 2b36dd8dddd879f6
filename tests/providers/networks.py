"""Stand-ins for OpenAQ, AirNow and UBA, after their documentation. All sites and values are made up."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone

from edgeaq.times import HOUR

KEY = "k3y" * 8
CET = timezone(timedelta(hours=1))


@dataclass
class Site:
    number: int
    km_north: float  # of 52.5 N, 13.4 E
    hours: dict = field(default_factory=dict)
    averaging: str = "01:00:00"

    @property
    def latitude(self):
        return 52.5 + self.km_north / 111.195


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def stamp(moment):
    return {"utc": f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"}


def openaq(sites):
    def location(site):
        return {
            "id": site.number,
            "name": f"Park {site.number}",
            "provider": {"name": "EEA"},
            "coordinates": {"latitude": site.latitude, "longitude": 13.4},
            "datetimeLast": stamp(max(site.hours) + HOUR) if site.hours else None,
            # The one with the higher id is retired.
            "sensors": [{"id": site.number * 10 + n, "parameter": {"id": 2 if n else 7}} for n in range(3)],
        }

    def means(sensor, kind, query):
        (site,) = (site for site in sites if site.number == sensor // 10)
        return [
            {
                "value": value,
                "period": {"interval": "01:00:00", "datetimeFrom": stamp(start)},
                "coverage": {"observedInterval": "01:00:00" if kind == "hours" else site.averaging},
            }
            for start, value in sorted(site.hours.items())
            if sensor % 10 == 1
            and seconds(query["datetime_from"]) < start + HOUR <= seconds(query["datetime_to"])
        ]

    def answer(request):
        query = request.query
        if request.headers["X-API-Key"] != KEY:
            return 401, b'{"detail": "Invalid credentials"}', {}
        if int(query.get("radius", 1)) > 25_000 or int(query["limit"]) > 1000:
            return 422, b"{}", {}
        if match := re.fullmatch(r"/sensors/(\d+)/(hours|measurements)", request.path):
            rows = means(int(match[1]), match[2], query)
        else:
            rows = [location(site) for site in sorted(sites, key=lambda s: s.number) if site.km_north <= 25]
        limit, page = int(query["limit"]), int(query.get("page", 1))
        return json.dumps(
            {"meta": {"found": f">{limit}"}, "results": rows[limit * (page - 1) :][:limit]}
        ).encode()

    return answer


def airnow(sites):
    def answer(request):
        match = re.fullmatch(r"/(\d{4})/(\1\d{4})/HourlyAQObs_\2(\d\d)\.dat", request.path)
        start = int(seconds(f"{match[2]}T{match[3]}Z"))
        if not any(start in site.hours for site in sites):
            return 403, b"", {}
        rows = [
            ["AQSID", "SiteName", "Latitude", "Longitude", "DataSource", "PM25_AQI", "PM25_Measured", "PM25"]
        ]
        for site in sites:
            value = site.hours.get(start)
            cells = [site.number, f"Park {site.number}", site.latitude, 13.4, "Air District", 41, 1]
            rows.append([*cells, "" if value is None else value])
        return "".join(",".join(f'"{cell}"' for cell in row) + "\r\n" for row in rows).encode()

    return answer


def uba(sites):
    def answer(request):
        query = request.query
        if request.path == "/stations/json":
            names = [f"station {name}" for name in ("id", "name", "active to", "longitude", "latitude")]
            rows = {
                s.number: [str(s.number), f"Park {s.number}", None, "13.4", str(s.latitude)] for s in sites
            }
            return json.dumps({"indices": names, "data": rows}).encode()
        (site,) = (site for site in sites if str(site.number) == query["station"])
        first, last = (
            seconds(f"{query[f'date_{end}']}T00:00+01:00") + int(query[f"time_{end}"]) * HOUR
            for end in ("from", "to")
        )
        rows = {
            f"{(local := datetime.fromtimestamp(start, CET)):%Y-%m-%d %H:%M:%S}": [
                *(9, 2, value),
                f"{local:%Y-%m-%d} {local.hour + 1:02}:00:00",
                None,
            ]
            for start, value in site.hours.items()
            if first <= start + HOUR <= last and (query["component"], query["scope"]) == ("9", "2")
        }
        return json.dumps({"data": {site.number: rows} if rows else []}).encode()

    return answer


STAND_INS = {"openaq": openaq, "airnow": airnow, "uba": uba}

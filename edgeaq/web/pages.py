"""The routes of the dashboard. All pages share one address, and links are relative to it."""

import logging
from io import BytesIO
from itertools import starmap
from urllib.parse import urlencode

from flask import Blueprint, Response, current_app, make_response, redirect, render_template, request

from edgeaq import __version__
from edgeaq.scales import SCALES, Category
from edgeaq.web.access import Access
from edgeaq.web.arguments import choice, moment, named_station
from edgeaq.web.fleet_page import ORDERS, SHOWN, FleetPage, FleetQuery
from edgeaq.web.overview import Overview, WebParts, open_overview
from edgeaq.web.periods import SPAN_DAYS
from edgeaq.web.station_page import StationPage

log = logging.getLogger(__name__)


def page_routes(parts: WebParts, access: Access) -> Blueprint:
    routes = Blueprint("pages", __name__)
    scale = SCALES[parts.config.scale]
    in_every_template = {"scale": scale, "spans": SPAN_DAYS, "link": link, "version": __version__}
    routes.record_once(lambda state: state.app.jinja_env.globals.update(in_every_template))

    @routes.get("/")
    def dashboard() -> Response:
        if not access.may_read():
            return _login_form(was_wrong=False)
        with open_overview(parts) as overview:
            return access.remember(make_response(_page(overview)))

    @routes.post("/")
    def log_in() -> Response:
        if access.tokens and not access.is_owner(request.form.get("token", "")):
            log.warning("a wrong token was entered from %s", request.remote_addr)
            return _login_form(was_wrong=True)
        return access.remember(make_response(redirect(link(), 303)))

    @routes.get("/levels.css")
    def level_styles() -> Response:
        return Response("".join(starmap(_level_rule, enumerate(scale.categories, 1))), mimetype="text/css")

    return routes


def link(**changes: object) -> str:
    """Return the address of the present page with some arguments changed. None removes one."""
    arguments = request.args.to_dict(flat=False) | changes
    return "./?" + urlencode(
        {name: value for name, value in arguments.items() if value is not None}, doseq=True
    )


def _page(overview: Overview) -> bytes:
    """Return the page that the query names. A lone station needs no page of all stations."""
    span, stations = choice("span", SPAN_DAYS), list(overview.stations.values())
    if "station" in request.args or len(stations) == 1:
        station = named_station(overview) if "station" in request.args else stations[0]
        until = moment("until", station.zone)
        page = StationPage(station, span, until.date() if until else None)
        return _drawn("station.html", overview=overview, station=station, page=page)
    if not stations:
        return _drawn("welcome.html", overview=overview)
    query = FleetQuery(
        search=request.args.get("search", ""),
        show=choice("show", SHOWN),
        sort=choice("sort", ORDERS),
        is_reversed="reverse" in request.args,
        compare=list(dict.fromkeys(request.args.getlist("compare"))),
        span=span,
    )
    return _drawn("fleet.html", overview=overview, page=FleetPage(overview, query), query=query)


def _drawn(template: str, **context: object) -> bytes:
    """Return a page. Joining its many small pieces only at the end would take megabytes."""
    page = BytesIO()
    current_app.update_template_context(context)
    current_app.jinja_env.get_template(template).stream(context).dump(page, "utf-8")
    return page.getvalue()


def _login_form(was_wrong: bool) -> Response:
    page = render_template("login.html", was_wrong=was_wrong)
    return make_response(page, 401, {"WWW-Authenticate": "Bearer"})


def _level_rule(level: int, category: Category) -> str:
    colour = category.colour
    return f".l{level} {{ --level: {colour}; --on-level: {_ink(colour)}; --tint: {colour}24; }}\n"


def _ink(colour: str) -> str:
    """Return black or white, whichever has the higher contrast on `colour` by the formula of WCAG 2."""
    channels = (byte / 255 for byte in bytes.fromhex(colour[1:]))
    red, green, blue = (
        each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels
    )
    return "#000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#fff"

"""The dashboard in Chromium, served by the real process from a real broker."""

import shutil
import time
from types import SimpleNamespace
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect, sync_playwright

from edgeaq.messages.topics import escape
from edgeaq.times import HOUR, local_date
from tests.processes import MOSQUITTO, Mosquitto, Peer, eventually, write_config
from tests.web.stage import AWKWARD, ONLINE, TOKEN, Web, forecasts, hours_before, messages, store_hours

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
LONG = "W" * 64
STATUS = "edgeaq/daemons/home/status"
TABLES = """
[web]
listen = "127.0.0.1:0"
token_file = "token"
[station.park]
display_name = "The park"
latitude = 31.2
longitude = 121.5
[station.road]
latitude = 31.3
longitude = 121.4
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (CHROMIUM and MOSQUITTO):
        pytest.skip("needs Chromium and Mosquitto: apt install chromium mosquitto")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def town(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    (folder / "token").write_text(TOKEN)
    stations = {
        "park": messages(20) | forecasts(local_date(time.time(), ZoneInfo("Asia/Shanghai"))),
        "road": messages(130),
        "shed": messages(9, age=5 * HOUR, state="silent", faults=["silent"]),
        AWKWARD: messages(40),
        LONG: messages(1234, faults=["humidity_stuck"]),
    }
    with Mosquitto(folder / "broker") as broker, Peer(broker) as peer:

        def tell(station, by_kind):
            for kind, content in by_kind.items():
                peer.send(f"edgeaq/{escape(station)}/{kind}", content, retain=kind != "reading")

        peer.send(STATUS, ONLINE, retain=True)
        for name, by_kind in stations.items():
            store_hours(folder / "state", name, hours_before([30] * 100 + [None] * 3 + [20] * 8))
            tell(name, by_kind)
        with Web(write_config(folder, broker.url, 'name = "home"', tables=TABLES)) as web:
            eventually(
                lambda: sum(bool(each["model"]) for each in web.json("/api/stations")) == len(stations)
            )
            yield SimpleNamespace(web=web, peer=peer, tell=tell)


@pytest.fixture(scope="module")
def logged_in(browser, town):
    """A page that has entered the token. It must raise no error, and ask no other server."""
    page, troubles = browser.new_page(base_url=town.web.url), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
    page.on("request", lambda asked: asked.url.startswith(town.web.url) or troubles.append(asked.url))
    page.clock.install()
    page.goto("/")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("5 stations")
    yield page
    assert troubles == []


@pytest.fixture
def page(logged_in):
    logged_in.set_viewport_size({"width": 1100, "height": 640})
    logged_in.goto("/")
    return logged_in


def names(page):
    return page.locator("tbody .name a")


def after_refreshes(page, condition):
    """Hurries the page's own timer until `condition` holds."""

    def holds():
        if not condition():
            page.clock.fast_forward(5000)
            page.wait_for_timeout(300)
        return condition()

    eventually(holds)


def test_the_table_puts_broken_and_worst_first_and_can_be_sorted_and_filtered(page):
    expect(names(page)).to_have_text([LONG, "shed", "road", AWKWARD, "The park"])
    page.get_by_role("link", name="Station").click()
    expect(names(page)).to_have_text([AWKWARD, "road", "shed", "The park", LONG])
    page.get_by_text("Needs attention").click()
    expect(names(page)).to_have_text(["shed", LONG])
    page.get_by_role("searchbox").press_sequentially("silent")
    expect(names(page)).to_have_text(["shed"])
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.reload()
    expect(names(page)).to_have_text(["shed"])


def test_ticked_stations_are_compared_even_when_the_filter_hides_them(page):
    compared = page.locator("#comparison .legend bdi")
    page.get_by_label("Compare The park").check()
    expect(compared).to_have_text(["The park"])
    page.get_by_role("searchbox").fill("road")
    expect(names(page)).to_have_text(["road"])
    page.get_by_label("Compare road").check()
    expect(compared).to_have_text(["The park", "road"])
    page.get_by_text("Clear the choice").click()
    expect(page.get_by_label("Compare road")).not_to_be_checked()


def test_a_station_can_be_read_by_keyboard_alone(page):
    page.get_by_role("link", name="The park").first.press("Enter")
    expect(page.locator("#now")).to_contain_text("Level 1 of 6")
    expect(page.locator("#days")).to_contain_text("Right on 65% of 40 days")
    page.get_by_role("link", name="Week").press("Enter")
    expect(page.locator("#history h2")).to_have_text("The last week")
    for key in ["Tab"] * 4 + ["ArrowLeft"] * 3:
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_contain_text("Calibrated20 (16–24)Raw30")
    assert page.locator("#history .curves .calibrated .line").get_attribute("d").count("M") == 2
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").press("Enter")
    assert len(download.value.path().read_text().splitlines()) == 1 + 108


def test_a_name_stays_text(page):
    page.locator("tbody").get_by_role("link", name="Küche").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(AWKWARD)
    page.locator("#history .plot").hover()
    expect(page.locator("main img, .readout img")).to_have_count(0)


def test_the_page_follows_new_values_and_says_who_is_away(page, town):
    page.goto("/?station=road")
    now, notices = page.locator("#now"), page.locator("#notices")
    town.tell("road", messages(131, age=0))
    after_refreshes(page, lambda: "131" in now.inner_text())
    town.peer.send(STATUS, {"state": "offline", "daemon": "home"}, retain=True)
    after_refreshes(page, lambda: "The daemon is not running" in notices.inner_text())
    town.peer.send(STATUS, ONLINE, retain=True)
    page.context.set_offline(True)
    after_refreshes(page, page.get_by_text("This page is out of date").is_visible)
    expect(page.locator("#page")).to_have_css("filter", "grayscale(1)")
    page.context.set_offline(False)
    after_refreshes(
        page, lambda: page.get_by_text("This page is out of date").is_hidden() and not notices.inner_text()
    )


def test_a_silent_station_shows_no_level_and_says_what_to_do(page):
    page.goto("/?station=shed")
    expect(page.locator("#now")).to_contain_text("came 5 hours ago and was 9.0")
    expect(page.locator(".dial strong")).to_have_text("–")
    expect(page.locator("#faults")).to_contain_text("check the cable")


@pytest.mark.parametrize(("scheme", "ground"), [("light", "rgb(243, 245, 248)"), ("dark", "rgb(14, 18, 24)")])
def test_nothing_sticks_out_of_a_small_phone(page, scheme, ground):
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme=scheme)
    for query in ({}, {"station": "park"}, {"station": LONG, "span": "year"}):
        page.goto(f"/?{urlencode(query)}")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
    expect(page.locator("body")).to_have_css("background-color", ground)


def test_a_new_user_is_told_what_to_do(site):
    page = site.get("/").text
    assert ("No station has sent PM2.5 yet" in page, "sensors/+" in page) == (True, True)

import json
from contextlib import ExitStack

import pytest

from edgeaq.config.file import load_config
from edgeaq.messages.topics import escape
from edgeaq.web.access import Access
from edgeaq.web.app import create_app
from edgeaq.web.service import assemble
from tests.processes import write_config
from tests.web.stage import ONLINE, TOKEN, Web


class Site:
    """The application with no server and no broker. It believes that its broker and daemon are up."""

    def __init__(self, folder, tables="", **options):
        (folder / "token").write_text(f"{TOKEN}\n")
        self.config = load_config(
            write_config(folder, "mqtt://127.0.0.1:1", 'name = "home"', tables=tables, **options)
        )
        self.parts, self.access = assemble(self.config), Access(self.config.web)
        self.parts.connection.trouble = None
        self.parts.live.receive("edgeaq/daemons/home/status", json.dumps(ONLINE).encode())
        self.client = create_app(self.parts, self.access).test_client()

    def tell(self, station, by_kind):
        for kind, content in by_kind.items():
            payload = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.parts.live.receive(f"edgeaq/{escape(station)}/{kind}", payload)

    def get(self, path, **query):
        return self.client.get(path, query_string=query, buffered=True)

    def station(self, name):
        return self.get("/api/stations", station=name).json[0]


@pytest.fixture
def new_site(tmp_path):
    return lambda *tables, **options: Site(tmp_path, *tables, **options)


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def new_web():
    """Starts `edgeaq web` on a config file and waits until it serves."""
    with ExitStack() as stack:
        yield lambda config: stack.enter_context(Web(config))

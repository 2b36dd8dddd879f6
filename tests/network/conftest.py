import csv
import io

import pytest

from edgeaq.cli import main
from edgeaq.config.file import load_config
from tests.network.stores import fill_store
from tests.processes import write_config


class Operator:
    """Runs commands on one config, whose zone is Asia/Shanghai unless `configure` says otherwise."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.configure()

    def configure(self, url="mqtt://127.0.0.1:1", **parts):
        self.path = write_config(self.folder, url, **parts)
        self.config = load_config(self.path)

    def store(self, hours, **further):
        fill_store(self.config, hours, **further)

    def run(self, *words, status=0):
        assert main([*map(str, words), "--config", str(self.path)]) == status
        printed = self._capsys.readouterr()
        return printed.err if status == 2 else printed.out

    def rows(self, *words):
        return list(csv.DictReader(io.StringIO(self.run(*words), newline="")))


@pytest.fixture
def operator(tmp_path, capsys):
    return Operator(tmp_path, capsys)

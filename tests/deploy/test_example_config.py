import re

from edgeaq.config.file import load_config
from tests.deploy.shipped import DEPLOY, SYSTEMD

EXAMPLE = DEPLOY / "edgeaq.toml"


def with_every_comment_in_force(folder):
    path = folder / "edgeaq.toml"
    path.write_text(re.sub(r"^# (?=\w+ = |\[)", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    return load_config(path)


def test_the_example_loads_as_it_stands():
    config = load_config(EXAMPLE)
    assert "sensors/+" in config.subscriptions(config.broker)


def test_the_models_that_it_suggests_lie_where_retraining_may_write(tmp_path):
    config = with_every_comment_in_force(tmp_path)
    (source,) = config.source
    assert all(
        path.startswith(f"{config.state_dir}/models/") for path in (*source.calibration, source.forecast)
    )


def test_the_password_that_it_suggests_is_the_units_credential(tmp_path, monkeypatch):
    name, file = re.search(r"LoadCredential=(.+):(.+)", (SYSTEMD / "edgeaq.service").read_text()).groups()
    assert file == f"/etc/edgeaq/{name}"
    credentials = tmp_path / "credentials"
    credentials.mkdir()
    (credentials / name).touch()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    assert with_every_comment_in_force(tmp_path).broker.password_file == credentials / name

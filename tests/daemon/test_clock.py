from types import SimpleNamespace

import pytest

from edgeaq.daemon import clock

TODAY = 1_790_000_000


@pytest.fixture
def device(monkeypatch, tmp_path):
    """A device whose time of day and uptime the test sets."""
    device = SimpleNamespace(wall=TODAY, uptime=30.0, timesyncd=tmp_path / "timesync")
    monkeypatch.setattr(
        clock, "time", SimpleNamespace(time=lambda: device.wall, monotonic=lambda: device.uptime)
    )
    monkeypatch.setattr(clock, "TIMESYNCD", device.timesyncd)
    return device


def test_a_1970_boot_is_doubted_until_the_clock_steps(device):
    device.wall = 30.0
    kept = clock.Clock()
    assert "before 2026" in kept.doubt
    device.wall = TODAY
    assert kept.has_stepped()
    assert kept.review() is None
    assert (kept.doubt, kept.epoch) == (None, TODAY - 30)


def test_jitter_moves_no_arrival(device):
    kept = clock.Clock()
    device.uptime += 0.01
    kept.review()
    assert kept.epoch == TODAY - 30


def test_a_fresh_boot_waits_ten_minutes_at_most_for_its_time_server(device):
    device.timesyncd.mkdir()
    assert "not been synchronised" in clock.distrust()
    device.uptime = 601
    assert clock.distrust() is None
    device.uptime = 30
    (device.timesyncd / "synchronized").touch()
    assert clock.distrust() is None


def test_a_time_server_that_comes_late_tells_how_far_the_believed_clock_was_behind(device):
    device.timesyncd.mkdir()
    device.uptime = 5000
    kept = clock.Clock()
    assert kept.state == "unconfirmed"
    device.wall += 7200
    (device.timesyncd / "synchronized").touch()
    assert (kept.review(), kept.state) == ((TODAY - 5000 + 600, 7200), "right")
    device.wall += 7200  # as after a suspension, which moves no earlier reading
    assert kept.review() is None

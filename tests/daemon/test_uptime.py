"""An undated reading that has waited at the broker must not pass for the present air."""

from types import SimpleNamespace

import pytest

from edgeaq.mqtt import uptime


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_790_000_000.0)
    monkeypatch.setattr(uptime, "time", SimpleNamespace(time=lambda: clock.now, monotonic=lambda: clock.now))
    return clock


def back_after_an_absence():
    link = uptime.Uptime()
    link.note_connected(has_session=True)
    return link


def receive(link, clock, seconds, idle_share):
    """Take ten batches a second, as the daemon's loop does."""
    for _ in range(10 * seconds):
        clock.now += 0.1
        if link.is_catching_up:
            link.note_wait(0.1 * idle_share, has_arrival=True)
        link.note_contact()


@pytest.mark.parametrize(("seconds", "idle_share", "is_current"), [(300, 0.02, False), (60, 0.8, True)])
def test_a_long_queue_is_told_from_a_busy_fleet(clock, seconds, idle_share, is_current):
    link = back_after_an_absence()
    receive(link, clock, seconds, idle_share)
    assert link.is_current == link.is_settled == is_current


def test_a_queue_is_still_old_after_a_reconnection_in_the_middle_of_it(clock):
    link = back_after_an_absence()
    receive(link, clock, seconds=5, idle_share=0.02)
    link.note_lost()
    link.note_connected(has_session=True)
    assert link.is_catching_up

"""`edgeaq mark`, and what its marks do to the stored hours."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeaq.storage.archive import stored_hours
from edgeaq.storage.marks import StoredMark, editing_marks, marks_path, stored_marks
from edgeaq.times import HOUR
from tests.network.stores import MIDNIGHT, steady


@pytest.fixture(autouse=True)
def six_hours(operator):
    operator.store({"roof": steady(6, 40), "yard": steady(6, 20)})


def learned_from(operator, station="roof", **options):
    hours = stored_hours(operator.config.state_dir, station, **options)
    return [(start - MIDNIGHT) // HOUR for start, _ in hours]


@pytest.mark.parametrize(("kind", "flag"), [("swap", "swapped"), ("move", "moved")])
def test_training_takes_the_present_installation_alone(operator, kind, flag):
    operator.run("mark", kind, "roof", "--at", "2026-03-01T02:30")
    assert learned_from(operator) == [3, 4, 5]
    assert learned_from(operator, since=("move",)) == ([0, 1, 3, 4, 5] if kind == "swap" else [3, 4, 5])
    assert learned_from(operator, "yard") == [0, 1, 2, 3, 4, 5]
    rows = operator.rows("export", "--station", "roof")
    assert [(row["installation"], row["flags"]) for row in rows[1:4]] == [("1", ""), ("1", flag), ("2", "")]


def test_marks_on_the_hour_spoil_no_other(operator):
    operator.run("mark", "swap", "roof", "--at", "2026-03-01T01:00")
    period = "--from", "2026-03-01T03:00", "--to", "2026-03-01T04:00"
    operator.run("mark", "invalid", "roof", "yard", *period, "--reason", "tar")
    assert (learned_from(operator), learned_from(operator, "yard")) == ([1, 2, 4, 5], [0, 1, 2, 4, 5])


def test_undoing_gives_everything_back_and_stays_on_record(operator):
    before = operator.run("export")
    operator.run("mark", "swap", "roof", "--at", "2026-03-01T02:30")
    operator.run("mark", "invalid", "yard", "--from", "2026-03-01", "--reason", "屋顶 tarred")
    assert operator.run("export") != before
    operator.run("mark", "undo", "1", "2")
    assert operator.run("export") == before
    _, line = operator.run("mark", "list", "yard").splitlines()
    number, station, kind, start, _, undone, *reason = line.split()
    assert (number, station, kind, start) == ("2", "yard", "invalid", "2026-03-01T00:00:00+08:00")
    assert (undone[-6:], reason) == ("+08:00", ["屋顶", "tarred"])


def test_a_repeated_command_makes_one_mark(operator):
    first, second = (operator.run("mark", "swap", "roof", "--at", "2026-03-01") for _ in range(2))
    assert first == second
    assert len(stored_marks(operator.config.state_dir)) == 1


def test_editors_at_the_same_time_lose_no_mark(operator):
    def add(number):
        with editing_marks(operator.config.state_dir) as marks:
            marks.append(StoredMark("roof", "swap", number, number, "", 0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert sorted(mark.start for mark in stored_marks(operator.config.state_dir)) == list(range(12))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("swap", "needs a station"),
        ("swap roof rooof", "no station 'rooof'"),
        ("swap roof --at 2999-01-01", "in the future"),
        ("swap roof --at 2025-10-26T02:30", "add the offset"),
        ("move roof --from 2026-03-01", "takes no --from"),
        ("invalid roof --from 2026-03-01", "needs --from and --reason"),
        ("invalid roof --from 2026-03-02 --to 2026-03-01 --reason x", "must end after"),
        ("undo 0", "no mark number '0'"),
    ],
)
def test_a_mistake_is_named_and_records_nothing(operator, words, cause):
    operator.configure(zone="Europe/Berlin")
    assert cause in operator.run("mark", *words.split(), status=2)
    assert stored_marks(operator.config.state_dir) == []


@pytest.mark.parametrize(
    ("content", "cause"), [('{"version": 1, "ma', "cannot read"), ('{"version": 2}', "newer")]
)
def test_a_file_that_cannot_be_read_is_neither_ignored_nor_replaced(operator, content, cause):
    path = marks_path(operator.config.state_dir)
    path.write_text(content)
    assert cause in operator.run("mark", "swap", "roof", status=2)
    assert cause in operator.run("export", status=2)
    assert path.read_text() == content

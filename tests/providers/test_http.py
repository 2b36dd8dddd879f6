import threading

import pytest

from edgeaq.errors import UserError
from edgeaq.providers import http
from edgeaq.providers.http import ServiceError, fetch
from tests.providers.service import serving


def test_gets_with_a_query_and_posts_a_body():
    with serving(lambda request: b"ok") as service:
        assert fetch(f"{service.url}/a?key=k", {"place": "1,2"}).body == b"ok"
        fetch(service.url, body=b"news", headers={"X-Key": "k"})
    got, posted = service.requests
    assert (got.query, posted.body, posted.headers["X-Key"]) == ({"key": "k", "place": "1,2"}, b"news", "k")


@pytest.mark.parametrize(
    ("reply", "complaint", "is_temporary"),
    [
        ((401, b"bad key secret", {}), "401 Unauthorized", False),
        ((503, b"", {}), "503", True),
        ((429, b"", {"Retry-After": "3600"}), "429", True),
        ((302, b"", {"Location": "/elsewhere"}), "302", False),
        ((200, b"x" * 2000, {}), "larger than", False),
        ((200, b"half", {"Content-Length": 8}), "broke off", True),
    ],
    ids=["key", "down", "limit", "redirect", "large", "cut"],
)
def test_a_failure_is_explained_without_the_key(reply, complaint, is_temporary):
    with serving(lambda request: reply) as service, pytest.raises(ServiceError, match=complaint) as caught:
        fetch(f"{service.url}/secret?key=secret", max_bytes=1000, patience=60)
    assert "secret" not in str(caught.value)
    assert (caught.value.is_temporary, len(service.requests)) == (is_temporary, 1)


def test_waits_as_long_as_a_429_asks(monkeypatch):
    replies, waits = [(429, b"", {"x-ratelimit-reset": "7"}), b"ok"], []
    monkeypatch.setattr(http.time, "sleep", waits.append)
    with serving(lambda request: replies.pop(0)) as service:
        assert (fetch(service.url, patience=60).body, waits) == (b"ok", [7])


def test_gives_up_on_a_silent_service():
    done = threading.Event()
    with serving(lambda request: done.wait() and b"") as service:
        with pytest.raises(ServiceError, match="timed out"):
            fetch(service.url, timeout=0.05)
        done.set()


def test_a_malformed_url_or_key_is_not_shown():
    with serving(lambda request: b"") as service:
        for url, key in [(f"{service.url}/secret x", "k"), ("secret", "k"), (service.url, "secret\nx")]:
            with pytest.raises(UserError) as caught:
                fetch(url, headers={"X-Key": key})
            assert "secret" not in str(caught.value)
    assert not service.requests

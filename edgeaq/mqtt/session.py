"""Short sessions to a broker, for the commands other than `run`."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from math import inf
from types import TracebackType
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.mqtt.client import KEEPALIVE, new_client, obey_keepalive

PATIENCE = 5.0
_CONNECTION = 0  # no packet has this id, so it can stand for the CONNACK


class Session:
    """A clean session whose calls wait for the broker's reply, and raise UserError on a refusal."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._inbox: deque[MQTTMessage] = deque()
        self._replies: dict[int, list[ReasonCode]] = {}
        client = self._client = new_client(broker)
        client.on_connect = self._on_connect
        client.on_subscribe = lambda _c, _u, mid, reasons, _p: self._replies.update({mid: reasons})
        client.on_unsubscribe = lambda _c, _u, mid, reasons, _p: self._replies.update({mid: reasons})
        client.on_publish = lambda _c, _u, mid, reason, _p: self._replies.update({mid: [reason]})
        client.on_message = lambda _c, _u, message: self._inbox.append(message)

    def __enter__(self) -> Self:
        try:
            self._client.connect(*self._broker.address, KEEPALIVE)
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot reach the broker at {self._broker.url}: {error}") from None
        self._await_reply(_CONNECTION, "the login")
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: TracebackType | None) -> None:
        self._client.disconnect()

    def subscribe(self, topics: Sequence[str], qos: int = 0) -> None:
        for topic in topics:
            self._await_reply(self._client.subscribe(topic, qos)[1], f"the subscription to {topic}")

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        self._await_reply(self._client.publish(topic, payload, 1, retain).mid, f"the message on {topic}")

    def messages(self, seconds: float = inf) -> Iterator[MQTTMessage]:
        """Whatever arrives on the subscriptions within `seconds`."""
        end = time.monotonic() + seconds
        while self._inbox or time.monotonic() < end:
            if self._inbox:
                yield self._inbox.popleft()
            else:
                self._turn(end)

    def retained(self, topics: Sequence[str]) -> list[MQTTMessage]:
        self.subscribe(topics)
        # A broker sends what it retains on subscribing, so its next reply marks the end of that.
        self._await_reply(self._client.unsubscribe(list(topics))[1], "the end of a subscription")
        return list(self.messages(0))

    def _on_connect(self, client: Client, _u: Any, _f: Any, reason: ReasonCode, properties: Any) -> None:
        obey_keepalive(client, properties)
        self._replies[_CONNECTION] = [reason]

    def _await_reply(self, mid: int | None, request: str) -> None:
        end = time.monotonic() + PATIENCE
        while mid not in self._replies:
            if time.monotonic() > end:
                raise UserError(f"the broker at {self._broker.url} did not answer {request}")
            self._turn(end)
        for reason in self._replies.pop(mid):
            if reason.is_failure:
                raise UserError(f"the broker at {self._broker.url} refused {request}: {reason}")

    def _turn(self, end: float) -> None:
        outcome = self._client.loop(min(1.0, max(0.0, end - time.monotonic())))
        if outcome != MQTTErrorCode.MQTT_ERR_SUCCESS and not self._replies:
            raise UserError(f"the broker at {self._broker.url} closed the connection: check the port and TLS")

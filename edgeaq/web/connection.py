"""The web process's connection to the broker, kept up by a thread of its own."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.messages.message import Message
from edgeaq.mqtt.client import KEEPALIVE, new_client

log = logging.getLogger(__name__)

MAX_RETRY_DELAY = 5
UNUSED_TOPIC = "edgeaq-web"
ECHO_PATIENCE = 2.0  # seconds


class BrokerConnection:
    """A clean session.

    `subscriptions` are groups of topic filters. Each is asked for once the retained messages of the one
    before have come, and at QoS 0, because Mosquitto drops what would queue beyond a thousand messages.

    `on_message` takes a topic, a payload and whether it was retained. `on_change` is told when the
    connection is made and when it is lost. Both run on the connection's threads.
    """

    def __init__(
        self,
        broker: Broker,
        subscriptions: Sequence[Sequence[str]],
        on_message: Callable[[str, bytes, bool], None],
        on_change: Callable[[bool], None],
    ) -> None:
        self.trouble: str | None = f"{broker.url}: not connected yet"
        self.changed_at = time.monotonic()
        self._broker, self._subscriptions = broker, subscriptions
        self._on_message, self._on_change = on_message, on_change
        self._client = new_client(broker)  # so that a missing password or certificate is refused at once
        self._echoes = threading.Condition()
        self._awaited: list[set[Message]] = []

    @property
    def is_up(self) -> bool:
        return self.trouble is None

    def start(self) -> None:
        threading.Thread(target=self._keep_up, name="broker", daemon=True).start()

    def deliver(self, messages: Sequence[Message]) -> bool:
        """Publish on topics that are subscribed to, and tell whether the broker sent them all back.

        An acknowledgement would prove less: under MQTT 3.1.1, a broker also acknowledges what its access
        list makes it drop.
        """
        if not self.is_up:
            return False
        missing = set(messages)
        with self._echoes:
            self._awaited.append(missing)
        for message in messages:
            self._client.publish(message.topic, message.payload, 1)
        with self._echoes:
            self._echoes.wait_for(lambda: not missing, ECHO_PATIENCE)
            self._awaited = [each for each in self._awaited if each is not missing]
            return not missing

    def _keep_up(self) -> None:
        delay = 0
        while True:
            try:
                trouble = self._stay_connected()
            except (OSError, UnicodeError, UserError) as error:
                trouble = f"cannot connect: {error}"
            delay = 1 if self.is_up else min(delay + 1, MAX_RETRY_DELAY)
            self._change(f"{self._broker.url}: {trouble}")
            time.sleep(delay)

    def _stay_connected(self) -> str:
        """Connect with a new client, which has no old messages to send, and return why that ended."""
        ended, reasons, groups = threading.Event(), [], deque(self._subscriptions)

        def subscribe_next(client: Client, *_: Any) -> None:
            if groups:
                client.subscribe([(topic, 0) for topic in groups[0]])

        def on_connect(client: Client, _u: Any, _f: Any, reason: ReasonCode, _p: Any) -> None:
            if reason.is_failure:
                reasons.append(f"the login is refused: {reason}")
            else:
                subscribe_next(client)
                self._change(None)

        def on_subscribe(client: Client, _u: Any, _m: int, answers: list[ReasonCode], _p: Any) -> None:
            for topic, answer in zip(groups.popleft(), answers, strict=False):
                if answer.is_failure:
                    log.warning("the broker refuses the subscription to %s", topic)
            client.unsubscribe(UNUSED_TOPIC)  # the answer comes after the retained messages

        client = self._client = new_client(self._broker)
        client.max_inflight_messages = 0
        client.on_connect, client.on_subscribe, client.on_message = on_connect, on_subscribe, self._receive
        client.on_unsubscribe = subscribe_next
        client.on_disconnect = lambda *_: ended.set()
        client.on_socket_open = lambda _c, _u, opened: _send_at_once(opened)
        client.connect(*self._broker.address, KEEPALIVE)
        client.loop_start()
        ended.wait()
        client.loop_stop()
        return reasons[0] if reasons else "the connection is lost"

    def _change(self, trouble: str | None) -> None:
        if trouble is None:
            log.info("connected to %s", self._broker.url)
        elif trouble != self.trouble:
            log.warning("broker %s", trouble)
        if self.is_up != (trouble is None):
            self.changed_at = time.monotonic()
            self._on_change(trouble is None)
        self.trouble = trouble

    def _receive(self, _c: Client, _u: Any, message: MQTTMessage) -> None:
        try:
            topic, payload = message.topic, bytes(message.payload)
            if self._awaited:
                with self._echoes:
                    for missing in self._awaited:
                        missing.discard(Message(topic, payload))
                    self._echoes.notify_all()
            self._on_message(topic, payload, message.retain)
        except Exception:  # paho would end its thread, and no later message would arrive
            log.exception("a message could not be handled")


def _send_at_once(opened: Any) -> None:
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

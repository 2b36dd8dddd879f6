"""A paho client with a broker's login and TLS settings."""

import ssl
from typing import TypeVar

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from edgeaq.config.sections import Broker
from edgeaq.errors import UserError
from edgeaq.mqtt.buffering import BufferedClient

KEEPALIVE = 30

AnyClient = TypeVar("AnyClient", bound=Client)


def new_client(broker: Broker) -> Client:
    """Return an unconnected client whose session ends with its connection."""
    return _prepared(Client, broker, "", is_lasting=False)


def lasting_client(broker: Broker, client_id: str) -> BufferedClient:
    """Return an unconnected client whose session the broker keeps. It acknowledges only when told to."""
    return _prepared(BufferedClient, broker, client_id, is_lasting=True)


def _prepared(kind: type[AnyClient], broker: Broker, client_id: str, is_lasting: bool) -> AnyClient:
    client = kind(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if broker.speaks_v5 else not is_lasting,
        protocol=MQTTv5 if broker.speaks_v5 else MQTTv311,
        reconnect_on_failure=False,
        manual_ack=is_lasting,
    )
    if broker.username:
        client.username_pw_set(broker.username, _password(broker))
    if broker.uses_tls:
        client.tls_set_context(_tls_context(broker))
    return client


def obey_keepalive(client: Client, properties: object) -> None:
    """Take the keep-alive that an MQTT 5 broker sets in its CONNACK. paho 2.1 ignores it, and is cut off."""
    if seconds := getattr(properties, "ServerKeepAlive", None):
        client._keepalive = min(seconds, KEEPALIVE)  # the public setter refuses while connected


def _password(broker: Broker) -> str | None:
    try:
        return broker.password_file.read_text("utf-8-sig").rstrip("\r\n") if broker.password_file else None
    except OSError as error:
        raise UserError(f"cannot read password_file {broker.password_file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"password_file {broker.password_file} is not UTF-8 text") from None


def _tls_context(broker: Broker) -> "ssl.SSLContext":
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")  # never prompt
    except OSError as error:
        files = ", ".join(str(path) for path in (broker.ca_file, broker.cert_file, broker.key_file) if path)
        raise UserError(f"cannot use the TLS files {files}: {error}") from None
    return context

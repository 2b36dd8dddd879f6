"""Turns what an HTTP device sends into MQTT messages for the daemon's decoders."""

import json
from collections.abc import Iterator
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from edgeaq.config.sections import Config
from edgeaq.errors import BadMessage, UserError
from edgeaq.formats.decoder import load_format
from edgeaq.formats.patterns import TopicPattern
from edgeaq.formats.payloads import Document, parse_object
from edgeaq.messages.message import Message
from edgeaq.messages.topics import escape
from edgeaq.quantities import MAX_NAME_LENGTH
from edgeaq.times import iso

UTC = ZoneInfo("UTC")
HTTP_FORMATS = ("airrohr", "purpleair", "ecowitt", "airgradient")

# The keys of each PM sensor that an Ecowitt gateway can have, PM2.5 first.
ECOWITT_SENSORS = {
    **{f"ch{channel}": (f"pm25_ch{channel}", "tempf", "humidity") for channel in range(1, 5)},
    "co2": ("pm25_co2", "pm10_co2", "pm1_co2", "tf_co2", "humi_co2"),
}


class NoSource(UserError):
    """The config has no source that would read a device's messages."""


class DeviceFormat:
    """One of HTTP_FORMATS, with the source that reads it on its default topic."""

    def __init__(self, config: Config, name: str) -> None:
        if name not in HTTP_FORMATS:
            raise NoSource(f"the formats that come over HTTP are {', '.join(HTTP_FORMATS)}")
        self.name = name
        self._format = load_format(name)
        self.subscription = TopicPattern(self._format.topic).subscription
        for source in config.source:
            is_here = source.format == name and (source.broker or config.broker) == config.broker
            if is_here and source.decoder.pattern.match(self._topic("device")):
                self._decoder = source.decoder
                return
        raise NoSource(f'the config needs a [[source]] with format = "{name}", and no topic or broker')

    def messages(self, body: bytes, received: float, sender: str = "") -> list[Message]:
        """Return a message for each sensor in `body`, stamped with its arrival, or raise BadMessage.

        `sender` names the device if the body does not.
        """
        stamp = {"received_at": iso(received, UTC)}
        sensors = _ecowitt_sensors(body) if self.name == "ecowitt" else [self._only_sensor(body, sender)]
        messages = [Message(self._topic(name), json.dumps(keys | stamp).encode()) for name, keys in sensors]
        if readable := [each for each in messages if self._decoder.decode(each.topic, each.payload)]:
            return readable
        raise BadMessage(f"there is no measurement of the format {self.name} in it")

    def _only_sensor(self, body: bytes, sender: str) -> tuple[str, Document]:
        own_id = self._format.translate(self._format.parse(body)).get("station")
        return str(own_id) if type(own_id) in (str, int) and own_id != "" else sender, parse_object(body)

    def _topic(self, device: str) -> str:
        if not 0 < len(device) <= MAX_NAME_LENGTH:
            raise BadMessage(f"it needs the device's id, of 1 to {MAX_NAME_LENGTH} characters")
        return self.subscription.replace("+", escape(device))


def device_formats(config: Config) -> dict[str, DeviceFormat]:
    """Return the HTTP formats for which the config has a source."""
    formats = {}
    for name in {source.format for source in config.source}:
        try:
            formats[name] = DeviceFormat(config, name)
        except NoSource:
            continue
    return formats


def _ecowitt_sensors(body: bytes) -> Iterator[tuple[str, Document]]:
    """Yield the name and the keys of each PM sensor. Only the end of the gateway's PASSKEY is passed on."""
    form = dict(parse_qsl(body.decode(errors="replace").strip()))
    if "PASSKEY" not in form:
        raise BadMessage("it has no PASSKEY: set the upload's protocol to Ecowitt, not Wunderground")
    for sensor, keys in ECOWITT_SENSORS.items():
        if keys[0] in form:
            name = f"ecowitt-{form['PASSKEY'][-6:].lower()}-{sensor}"
            yield name, {key: form[key] for key in (*keys, "dateutc") if key in form}

"""The Things Stack's uplinks. The values are whatever the user's payload formatter returns."""

from edgeaq.errors import BadMessage
from edgeaq.formats.format import Format, Found, nested, renamed
from edgeaq.formats.payloads import Document, by_position, parse_object
from edgeaq.quantities import QUANTITIES

KEYS = {name: name for name in QUANTITIES} | {"received_at": "time", "device_id": "station"}


def parse(payload: bytes) -> Document:
    """Return the formatter's values, with the time and the device's id from the envelope."""
    envelope = parse_object(payload)
    uplink = nested(envelope, "uplink_message")
    decoded = uplink.get("decoded_payload")
    if decoded is None and "frm_payload" in uplink:
        raise BadMessage("the uplink is not decoded: give the application an uplink payload formatter")
    values = by_position(decoded) if isinstance(decoded, list) else nested(uplink, "decoded_payload")
    device_id = nested(envelope, "end_device_ids").get("device_id")
    return values | {"received_at": envelope.get("received_at"), "device_id": device_id}


def translate(document: Document) -> Found:
    return renamed(document, KEYS)


FORMAT = Format("v3/+/devices/{station}/up", translate, parse, layout=".*/up", has_marks=False)

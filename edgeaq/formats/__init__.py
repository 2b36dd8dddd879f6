"""Turns the MQTT messages of sensor firmware into readings."""

from edgeaq.formats.decoder import FORMATS, Decoder, decode_reference

__all__ = ["FORMATS", "Decoder", "decode_reference"]

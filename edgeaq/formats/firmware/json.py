"""Flat JSON under edgeaq's own names, which is what every other format is translated to."""

from edgeaq.formats.format import Format

FORMAT = Format(
    "sensors/{station}", lambda document: document, layout="(?:sensors/)?(?P<station>.+)", has_marks=False
)

"""Topic patterns: MQTT filters in which `{station}` and `{field}` name what they match."""

import re

from edgeaq.errors import UserError

_LEVEL = re.compile(r"([^{}+#\0]*)(?:\{(station|field)\}([^{}+#\0]*))?")


class TopicPattern:
    def __init__(self, pattern: str, slashes_in_station: bool = False) -> None:
        levels = pattern.split("/")
        filters, expressions = [], []
        for position, level in enumerate(levels, 1):
            is_last = position == len(levels)
            if level == "+":
                mqtt, expression = "+", "/[^/]*"
            elif is_last and level == "#":
                mqtt, expression = "#", "(?:/.*)?"
            elif is_last and level == "{station}" and slashes_in_station:
                mqtt, expression = "#", "/(?P<station>.+)"
            elif (parts := _LEVEL.fullmatch(level)) and parts[2] and pattern.count(f"{{{parts[2]}}}") == 1:
                mqtt, expression = "+", f"/{re.escape(parts[1])}(?P<{parts[2]}>[^/]+){re.escape(parts[3])}"
            elif parts and pattern and not parts[2]:
                mqtt, expression = level, "/" + re.escape(level)
            else:
                raise UserError(
                    f"the topic {pattern!r} cannot have the level {level!r}: a level is plain text, +,"
                    " a final #, or holds {station} or {field}, each used once"
                )
            filters.append(mqtt)
            expressions.append(expression)
        self.subscription = "/".join(filters)
        self._expression = re.compile("".join(expressions), re.S)

    def match(self, topic: str) -> re.Match[str] | None:
        """Return a match whose groups are the placeholders. Its string has a slash before every level."""
        return self._expression.fullmatch("/" + topic)

"""Users' text in CSV files, which people open in spreadsheets."""

import re

_CONTROL_SIGN = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Where the decimal mark is a comma, spreadsheets begin a new cell at each semicolon.
_BEFORE_FORMULA = re.compile(r"""^(?=')|(?:^|(?<=;))(?=[\s"]*[=+\-@])""")


def as_text(text: str) -> str:
    r"""Return the text as a cell that can neither run as a formula nor begin a new row.

    A line break or other control sign is spelled out, as in `\n`. A leading apostrophe marks what follows
    as text, so one is also put before a text that begins with its own.
    """
    return _BEFORE_FORMULA.sub("'", _CONTROL_SIGN.sub(lambda sign: ascii(sign[0])[1:-1], text))

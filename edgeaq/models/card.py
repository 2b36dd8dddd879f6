"""The card in which a model file describes itself. It is JSON in the ONNX file's metadata."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec

from edgeaq.errors import UserError
from edgeaq.quantities import Basis

CARD_KEY = "edgeaq"
FORMAT_VERSION = 1
# The version of the formulas behind the features of every kind of model. A new feature under a new name
# leaves it alone. Whoever changes an existing formula raises it, and keeps the old one for the older cards.
FEATURE_VERSION = 1


class Input(msgspec.Struct):
    """One column of the graph's input, with the range that training saw."""

    name: str
    unit: str
    low: float
    high: float


class Card(msgspec.Struct, kw_only=True):
    """What every model says of itself. Each kind adds its own fields, and a default for `kind`."""

    format_version: int = FORMAT_VERSION
    feature_version: int = FEATURE_VERSION
    kind: str
    method: str
    seed: int
    timezone: str
    period: tuple[str, str]  # the start of the first and the end of the last hour or day that it has seen
    inputs: list[Input]
    basis: Basis | None = None
    scores: dict[str, float]  # on later time that the scored fit had not seen


AnyCard = TypeVar("AnyCard", bound=Card)


class _Heading(msgspec.Struct):
    """The fields that decide whether the rest of a card can be understood."""

    format_version: int
    kind: str
    feature_version: int = 1  # the first cards named none


def read_card(metadata: Mapping[str, str], card_type: type[AnyCard]) -> AnyCard:
    """Return the card in an ONNX file's metadata. Raise UserError unless this edgeaq can serve the model."""
    try:
        heading = msgspec.json.decode(metadata[CARD_KEY], type=_Heading)
    except (KeyError, ValueError, RecursionError):
        raise UserError("it was not made by `edgeaq train`") from None
    if heading.format_version > FORMAT_VERSION:
        raise UserError(f"it has format version {heading.format_version}, and needs a newer edgeaq")
    if heading.feature_version != FEATURE_VERSION:
        raise UserError(
            f"it was fitted on version {heading.feature_version} of the feature formulas, and this edgeaq "
            f"has version {FEATURE_VERSION}: upgrade edgeaq, or train the model again"
        )
    wanted = next(field for field in msgspec.structs.fields(card_type) if field.name == "kind")
    if not wanted.required and heading.kind != wanted.default:
        raise UserError(f"it is a {heading.kind} model, not a {wanted.default} model")
    try:
        return msgspec.json.decode(metadata[CARD_KEY], type=card_type)
    except msgspec.ValidationError as error:
        raise UserError(f"its card is damaged: {error}") from None

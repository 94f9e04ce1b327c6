"""The Accept and Accept-Encoding headers."""

import re
from collections.abc import Iterable


def weights(header: str) -> dict[str, float]:
    """How much the caller wants each thing that it names, from 0 to 1."""
    found = {}
    for offer in header.lower().replace(" ", "").split(","):
        weight = re.search(r";q=(\d*\.?\d+)", offer)
        found[offer.partition(";")[0]] = float(weight[1]) if weight else 1.0
    return found


def preferred(header: str, media_types: Iterable[str]) -> str:
    """The type that an Accept header wants most. Among equals, one that it names, and else the first."""
    wanted = weights(header)

    def rank(media_type: str) -> tuple[float, bool]:
        patterns = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        weight = next((wanted[pattern] for pattern in patterns if pattern in wanted), 0)
        return weight, weight > 0 and media_type in wanted

    return max(media_types, key=rank)

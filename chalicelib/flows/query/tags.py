"""ETags: a name for an answer, known before the query is run."""

import hashlib

from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import Answer


def tag_of(answer: Answer, query: Query, variant: object) -> str | None:
    """The same for as long as the answer cannot have changed. `variant` is all else that its bytes depend on.

    None where that is not known: in the middle of a delivery, or for a collection that another program fills.
    """
    inputs, moment = answer.inputs, answer.moment
    if not (moment and moment.between_deliveries and all(one.catalog.managed for one in inputs.collections.values())):
        return None
    # The pipeline has the value of 'now' wherever the query uses it.
    meaning = answer.plan.pipeline()
    asked = (query.collection, query.sql, query.unwind, query.parameters, inputs.views)
    return f'W/"{hashlib.sha256(repr((moment.versions, meaning, asked, variant)).encode()).hexdigest()[:32]}"'


def is_among(tag: str, if_none_match: str) -> bool:
    given = {one.strip().removeprefix("W/") for one in if_none_match.split(",")}
    return tag.removeprefix("W/") in given or "*" in given

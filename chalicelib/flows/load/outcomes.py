"""What a load or an undo came to, as it is stored in a delivery."""

from chalicelib.core.catalog import Fields, walk
from chalicelib.core.names import name_of
from chalicelib.flows.load.reading import SHOWN_ISSUES, Reading
from chalicelib.merge.recency import recency_path
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.tally import Tally

_SHOWN_CHANGES = 100


def load_outcome(reading: Reading, tally: Tally) -> Document:
    summary, records = reading.summary, tally.records
    closing = closing_issues(reading, tally)
    return {
        "read": summary.read,
        "inserted": records["inserted"],
        "updated": records["updated"],
        "unchanged": records["unchanged"],
        "skipped": summary.skipped + records["older"],
        "rejected": summary.rejected,
        "new_fields": fields_beyond(reading.known, reading.before.fields),
        "issues": closing + summary.issues[: SHOWN_ISSUES - len(closing)],
        "issue_count": summary.issue_count + len(closing),
        "overwritten": records["overwritten"],
        "changes": _changes(tally, records["updated"] + records["unchanged"] + records["older"]),
        "sheets": summary.sheets,
    }


def closing_issues(reading: Reading, tally: Tally) -> list[Document]:
    """The issues that only the stored records can reveal."""
    column, older = reading.feed.newer_by, tally.records["older"]
    if older:
        message = f'{older:,} skipped: the stored record has a later "{column}".'
    elif column and reading.summary.batches and not recency_path(reading.feed, reading.known):
        message = f'No record has "{column}", so newer_by cannot tell which is the later.'
    else:
        return []
    return [{"sheet": None, "row": None, "column": column, "message": message}]


def undo_outcome(before: Fields, after: Fields, tally: Tally, named: int) -> Document:
    records = tally.records
    return {
        "restored": records["updated"],
        "removed": records["removed"],
        "kept": named - records["updated"] - records["removed"],
        "removed_fields": fields_beyond(before, after),
        "changes": _changes(tally, named),
    }


def fields_beyond(fields: Fields, others: Fields) -> list[str]:
    """The paths in `fields` that `others` lacks. A new object is named without its children."""
    known = {path for path, _ in walk(others)} | {()}
    return [".".join(path) for path, _ in walk(fields) if path not in known and path[:-1] in known]


def _changes(tally: Tally, among: int) -> list[Document]:
    ranked = sorted(tally.fields.items(), key=lambda item: (-item[1], item[0]))[:_SHOWN_CHANGES]
    return [
        {
            "field": name_of(key),
            "records": count,
            "of": among,
            "summary": f"{name_of(key)} on {count:,} of {among:,} records",
            "examples": tally.examples.get(key, []),
        }
        for key, count in ranked
    ]

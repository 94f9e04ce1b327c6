"""What a delivery came to, in the words of its receipt."""

from collections.abc import Iterator

from chalicelib.core.answers.receipts import ListedIssue, Outcome, PathChange
from chalicelib.core.catalog import TEXT_KEY, Field, Fields, walk
from chalicelib.flows.load.draft import SHOWN_ISSUES, Draft
from chalicelib.flows.load.ids.lookalikes import lookalike_issues
from chalicelib.merge.tally import Tally

_EARLIER_WORDS = (
    " Earlier files had only words such as NA or TBD here, and those are still stored."
    " If they stand for no value, list them in their feed's blank, and replay it."
)


def load_outcome(draft: Draft, tally: Tally, fields: Fields) -> Outcome:
    """`fields` are the collection's afterwards. The issues that only the stored records reveal come first."""
    summary, read_issues = draft.summary, list(draft.summary.issues)
    closing = [
        *lookalike_issues(draft, tally),
        *_newer_by_issues(draft, tally),
        *_reshaped(draft.before.fields, fields),
    ]
    for issue in closing:
        draft.note(issue)
    draft.flush_issues()
    return Outcome(
        read=summary.read,
        inserted=tally.inserted,
        updated=summary.updated + tally.updated,
        unchanged=summary.unchanged + tally.unchanged,
        skipped=summary.skipped + tally.skipped,
        rejected=summary.rejected,
        overwritten=tally.overwritten,
        withdrawn=tally.withdrawn,
        removed=tally.removed,
        outranked=tally.outranked,
        issue_count=summary.issue_count,
        new_fields=fields_beyond(fields, draft.before.fields),
        removed_fields=fields_beyond(draft.before.fields, fields),
        issues=[*closing, *read_issues][:SHOWN_ISSUES],
        changes=path_changes(tally, tally.met),
        sheets=summary.sheets,
        withdrawn_ids=tally.withdrawn_ids,
        excerpt=summary.excerpt,
    )


def fields_beyond(fields: Fields, others: Fields) -> list[str]:
    """The paths in `fields` that `others` lacks. A new object is named without its children."""
    known = {path for path, _ in walk(others)} | {()}
    return [".".join(path) for path, _ in walk(fields) if path not in known and path[:-1] in known]


def path_changes(tally: Tally, among: int) -> list[PathChange]:
    return [
        PathChange(path, count, among, f"{path} on {count:,} of {among:,} records", tally.examples.get(path, []))
        for path, count in sorted(tally.paths.items(), key=lambda item: (-item[1], item[0]))
    ]


def _newer_by_issues(draft: Draft, tally: Tally) -> Iterator[ListedIssue]:
    column = draft.feed.newer_by
    if tally.skipped:
        yield ListedIssue(
            f'{tally.skipped:,} skipped: the stored record has a later "{column}".', column=column, kind="older"
        )
    elif column and draft.summary.id_keys and not draft.feed.path_to(column, draft.known):
        yield ListedIssue(
            f'No record has "{column}", so newer_by cannot tell which is the later.', column=column, kind="field"
        )


def _reshaped(before: Fields, after: Fields) -> Iterator[ListedIssue]:
    """A field that changes its type or shape changes answers, also for records that the file does not name."""
    earlier = {path: one for path, one in walk(before) if one.kinds or one.elements}
    for path, one in walk(after):
        if (old := earlier.get(path)) is None or not (one.kinds or one.elements):
            continue
        name = ".".join(path)
        if _repeats(one) and not _repeats(old):
            yield ListedIssue(f'"{name}" now repeats, so answers give it as an array.', column=name, kind="field")
        if one.children and not old.children:
            yield ListedIssue(
                f'"{name}" now has fields inside it, so flat answers give it more columns.', column=name, kind="field"
            )
        elif one.type != old.type and not (TEXT_KEY in one.children and "object" in (one.type, old.type)):
            message = f'"{name}" changes its type from {old.type} to {one.type}.'
            yield ListedIssue(message + _EARLIER_WORDS * old.has_only_placeholders, column=name, kind="field")


def _repeats(one: Field) -> bool:
    return bool(one.repeats or one.elements or "array" in one.kinds)

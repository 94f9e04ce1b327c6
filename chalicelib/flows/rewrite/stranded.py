"""The corrections that a replay leaves behind."""

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.catalog import Fields
from chalicelib.core.names import CORRECTIONS, name_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.settings import replayed_feed
from chalicelib.merge.claims import said_by
from chalicelib.merge.stored import claims_of
from chalicelib.store.delivery import Delivery


def point_out_stranded(whole: Draft, files: list[Delivery], fields: Fields) -> None:
    """Corrections stay under the ID and the field that they were made for. `fields` are those that will be left."""
    feed = whole.feed
    keys = [(one.settings, replayed_feed(whole, one.options)) for one in files if one.settings]
    is_rekeyed = any((then.id, then.id_prefix) != (now.id, now.id_prefix) for then, now in keys)
    # A correction keeps its field in the catalog, so what counts is that fewer files name it.
    gone = {key for key, one in whole.before.fields.items() if key not in fields or fields[key].files < one.files}
    if not (is_rekeyed or gone):
        return
    for record_id, current in whole.records.claimed(CORRECTIONS, None, list(whole.before.fields)):
        claims = claims_of(current, whole.first_feed)
        pinned, said = said_by(claims, CORRECTIONS), said_by(claims, feed.name)
        if said and is_rekeyed:
            message = f'The corrections of "{record_id}" stay under that ID, though the IDs of {feed.name} change.'
            whole.note(
                ListedIssue(f"{message} Unset them, and make them again under the new ID.", kind="id", id=record_id)
            )
        for key in sorted(pinned.keys() & said.keys() & gone):
            message = f'The correction of "{record_id}" stays in this field, which {feed.name} may no longer send.'
            whole.note(
                ListedIssue(
                    f"{message} Unset it, and make it again in the new field.",
                    column=name_of(key),
                    kind="field",
                    id=record_id,
                )
            )
    whole.flush_issues()

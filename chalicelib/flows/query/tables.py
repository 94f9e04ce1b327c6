"""An answer as a folder of linked CSV files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from chalicelib.core.errors import Unavailable
from chalicelib.core.model import Record
from chalicelib.flows.query.access import Query
from chalicelib.flows.query.answers import Answer
from chalicelib.output.tables import tables
from chalicelib.sql.stages.record_ids import RECORD_KEY, record_path, with_record_ids


def keyed(query: Query, answer: Answer) -> tuple[Answer, str | None]:
    """Where each record is one row: the answer with its ID in a column, and that column's key."""
    plan = answer.plan
    if query.unwind or len(query.statement.named) > 1 or not record_path(plan, query.collection):
        return answer, None
    if plan.id_key in plan.fields:
        return answer, plan.id_key
    return answer if query.record_ids else replace(answer, plan=with_record_ids(plan, query.collection)), RECORD_KEY


def save_tables(folder: Path, name: str, answer: Answer, key: str | None, batches: Iterable[list[Record]]) -> list[str]:
    """Gives the names of the files, which appear only once all are complete."""
    files: dict[str, None] = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", folder) as partial:
            for file, chunk in tables(name, answer.plan.fields, key, batches):
                files[file] = None
                with Path(partial, file).open("ab") as opened:
                    opened.write(chunk)
            for file in files:
                Path(partial, file).replace(folder / file)
    except OSError as error:
        raise Unavailable(f"{folder} cannot be written: {error.strerror}.") from None
    return list(files)

"""An error as the API gives it, and as an export keeps it."""

from msgspec import UNSET, Struct, UnsetType

from chalicelib.core.errors import BadQuery, FeeddockError


class Problem(Struct, frozen=True):
    """What went wrong, and what to do. For SQL, `position` counts characters from 1."""

    code: str
    message: str
    hint: str | None
    position: int | UnsetType | None = UNSET

    @classmethod
    def of(cls, error: FeeddockError) -> "Problem":
        return cls(error.code, error.message, error.hint, error.position if isinstance(error, BadQuery) else UNSET)

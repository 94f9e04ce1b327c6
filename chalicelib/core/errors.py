"""Errors that feeddock expects. The class says who acts next; anything else is a bug and propagates."""

from collections.abc import Iterable


class FeeddockError(Exception):
    """Its message and hint are safe to show: they hold no secret, URI or stack trace."""

    code = "error"
    status = 500

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class BadRequest(FeeddockError):
    """The caller asked for something malformed."""

    code = "bad_request"
    status = 400


class BadQuery(BadRequest):
    """The caller's SQL cannot be run. `position` counts characters from 1."""

    code = "bad_query"

    def __init__(self, message: str, hint: str | None = None, position: int | None = None) -> None:
        super().__init__(message, hint)
        self.position = position


class Unauthorized(FeeddockError):
    code = "unauthorized"
    status = 401


class Forbidden(FeeddockError):
    code = "forbidden"
    status = 403


class NotFound(FeeddockError):
    code = "not_found"
    status = 404


class Conflict(FeeddockError):
    """The thing exists, but its state does not allow this."""

    code = "conflict"
    status = 409


class BadFile(FeeddockError):
    """The partner must send something else; trying again does not help."""

    code = "bad_file"
    status = 422


class BadConfig(FeeddockError):
    """The operator must change a setting."""

    code = "bad_config"


class Unavailable(FeeddockError):
    """A server, the bucket or the database did not answer; the work waits for the next try."""

    code = "unavailable"
    status = 503


class Refused(FeeddockError):
    """The operator must lift a limit of the machine or the database; until then, trying again does not help."""

    code = "refused"


class DiskFull(Refused):
    code = "disk_full"
    status = 507


class TooSlow(FeeddockError):
    """The answer cannot be finished in the time that the caller has."""

    code = "too_slow"
    status = 504


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """A hint that names the choice nearest to `word`, if one is near."""
    from difflib import get_close_matches

    spellings = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), spellings, n=1)
    return f'Did you mean "{spellings[nearest[0]]}"?' if nearest else None

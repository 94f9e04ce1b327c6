"""The feeds file's [webhooks.NAME] sections."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from chalicelib.core.config.feeds import reference_to
from chalicelib.core.config.shapes import EVENT_TYPES, TomlTable, Webhook
from chalicelib.core.config.tables import check_keys, check_name, convert
from chalicelib.core.errors import BadConfig, did_you_mean


def make_webhook(name: str, table: TomlTable, folder: Path | None) -> Webhook:
    where = f"[webhooks.{name}]"
    check_name(name, "webhook")
    check_keys(table, Webhook.__struct_fields__, where)
    if "secret" not in table:
        raise BadConfig(f"{where} needs a secret to sign with.", 'Add secret = "env:NAME".')
    webhook = convert({**table, "secret": reference_to(table["secret"], f"{where} secret", folder)}, Webhook, where)
    for event in webhook.events:
        if event not in EVENT_TYPES:
            hint = did_you_mean(event, EVENT_TYPES) or f"The events are {', '.join(EVENT_TYPES)}."
            raise BadConfig(f'{where} events has the unknown event "{event}".', hint)
    _check_url(webhook.url, where)
    return webhook


def _check_url(written: str, where: str) -> None:
    """No message repeats the URL, which may hold a token."""
    try:
        url = urlsplit(written)
        _ = url.port
    except ValueError:
        raise BadConfig(f"{where} url has a malformed host or port.") from None
    if "@" in url.netloc or "\\" in written:
        raise BadConfig(f"{where} url must not hold a user, a password or a backslash.")
    if not url.hostname or not (url.scheme == "https" or (url.scheme == "http" and _is_this_machine(url.hostname))):
        raise BadConfig(f"{where} url must start with https:// and a host.", "Plain http is only for this machine.")


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"

"""The process that pgp.py starts. It writes a message's content to stdout, or fails with a cause on stderr."""

import pickle
import sys
from collections.abc import Iterator

from pysequoia import PyDecryptor, Tsk, decrypt_file
from pysequoia.packet import Packet, PacketPile, Tag


def write_content(path: str | None, keys: bytes, password: str) -> str | None:
    """Gives the cause if it cannot: a word that pgp.py knows, and details. With no path, only tries the keys."""
    try:
        secrets = [one for key in Tsk.split_bytes(keys) for one in _with_one_subkey(key)]
    except RuntimeError:
        return "no-key"
    causes = set()
    for secret in secrets:
        try:
            decryptor = _unlocked(secret, password)
        except RuntimeError as error:
            causes.add("no-key" if "No suitable" in str(error) else "password")
            continue
        if path is None:
            causes.add("unlocked")
            continue
        try:
            decrypt_file(path, "/dev/stdout", decryptor)
        except RuntimeError as error:
            said = " ".join(str(error).partition("Stack backtrace")[0].split())
            if "No key to decrypt" not in said:
                return f"{'weak' if 'Policy rejected' in said else 'damaged'} {said}"
            causes.add("other-key")
        else:
            return None
    if "unlocked" in causes and "password" not in causes:
        return None
    return next((cause for cause in ("password", "other-key") if cause in causes), "no-key")


def _with_one_subkey(key: Tsk) -> Iterator[Tsk]:
    """The library tries only one subkey of a key, and a partner may encrypt to any of them."""
    groups: list[list[Packet]] = [[]]
    for packet in PacketPile.from_bytes(bytes(key)):
        if packet.tag in (Tag.SecretSubkey, Tag.PublicSubkey):
            groups.append([])
        groups[-1].append(packet)
    primary, *subkeys = groups
    return (Tsk.from_packets(primary + subkey) for subkey in [*subkeys, []])


def _unlocked(secret: Tsk, password: str) -> PyDecryptor:
    """A key that is not locked needs no password, even if one is given."""
    try:
        return secret.decryptor()
    except RuntimeError:
        return secret.decryptor(password)


if __name__ == "__main__":
    sys.exit(write_content(*pickle.load(sys.stdin.buffer)))

"""CURVE keys, in ZeroMQ's certificate files: NAME.key is public, NAME.key_secret stays on its machine."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import create_certificates, load_certificate

from ...stages.core.errors import InputError

KEY_CHARACTERS = 40  # 32 bytes in Z85


@dataclass(frozen=True, slots=True)
class ClientKeys:
    """For the end that connects. It hears only the holder of `server`."""

    secret: bytes = field(repr=False)
    server: bytes


@dataclass(frozen=True, slots=True)
class ServerKeys:
    """For the end that binds. It admits only the holders of `allowed`."""

    secret: bytes = field(repr=False)
    allowed: frozenset[bytes]


def make_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new pair, and return the public and the secret file."""
    files = public, secret = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    try:
        if public.exists() or secret.exists():
            raise InputError(f"the keys {stem} exist already; choose another name, or delete them first")
        stem.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=stem.parent) as private:  # nobody else can look in
            for made, final, mode in zip(create_certificates(private, "new"), files, (0o644, 0o600), strict=True):
                Path(made).chmod(mode)
                Path(made).rename(final)
    except OSError as error:
        raise InputError(f"cannot write the keys {stem}: {error.strerror}; choose another folder") from error
    return files


def client_keys(own: Path | None, server: Path | None) -> ClientKeys | None:
    if server is None:
        return None
    return ClientKeys(_read_secret(own, "--input-key"), _read(server)[0])


def server_keys(own: Path | None, allowed: list[Path] | None) -> ServerKeys | None:
    if not allowed:
        return None
    files = [file for path in allowed for file in (sorted(path.glob("*.key")) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"there is no .key file in {allowed[0]}; copy each subscriber's public key there")
    return ServerKeys(_read_secret(own, "--allow"), frozenset(_read(file)[0] for file in files))


def refuse_idle_key(own: Path | None, *links: ClientKeys | ServerKeys | None, needs: str) -> None:
    """A key that protects no link would let its user believe in a protection that is not there."""
    if own is not None and not any(links):
        raise InputError(f"--key alone protects nothing; add {needs}")


def _read_secret(path: Path | None, wanted_by: str) -> bytes:
    if path is None:
        raise InputError(f"{wanted_by} needs this end's own key: make one with `railsight keygen`, and pass --key")
    secret = _read(path)[1]
    if secret is None:
        raise InputError(f"{path} holds only a public key; pass the .key_secret file to --key")
    return secret


def _read(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(path)
        for key in (public, secret or public):
            if len(key) != KEY_CHARACTERS:
                raise ValueError("a key has the wrong length")
            zmq.curve_public(key)  # fails on what is not Z85
    except (OSError, ValueError, IndexError, zmq.ZMQError) as error:
        raise InputError(f"cannot read a key from {path}: {error}; make one with `railsight keygen`") from error
    return public, secret

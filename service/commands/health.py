"""`railsight health`."""

from typing import Annotated

import typer

from ...stages.core.errors import InputError

LONGEST_ANSWER_BYTES = 2**16


def health(
    url: Annotated[str, typer.Argument(help="The service, or one of its probes.")] = "http://127.0.0.1:8080",
    timeout: Annotated[float, typer.Option(min=0.01, max=600, metavar="S", help="How long to wait.")] = 2.0,
) -> None:
    """Ask a running service how it is. Exit status 0: ready. 1: not ready, or no answer."""
    from http.client import HTTPConnection, HTTPException, HTTPSConnection
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        connect = {"http": HTTPConnection, "https": HTTPSConnection}[parts.scheme]
        connection = connect(parts.hostname or "127.0.0.1", parts.port, timeout=timeout)  # direct, past any proxy
    except (KeyError, ValueError, HTTPException) as error:
        raise InputError(f"{url} is not an HTTP address; write it as in http://127.0.0.1:8080") from error
    try:
        connection.request("GET", parts.path.rstrip("/") or "/health")
        response = connection.getresponse()
        typer.echo(response.read(LONGEST_ANSWER_BYTES).decode(errors="replace").strip())
    except (OSError, UnicodeError, HTTPException) as error:
        typer.echo(f"railsight: no answer from {url}: {error}; is `railsight serve` running there?", err=True)
        raise typer.Exit(1) from error
    finally:
        connection.close()
    raise typer.Exit(0 if response.status == 200 else 1)

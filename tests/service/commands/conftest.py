import sys
from types import SimpleNamespace

import pytest
import structlog

from railsight.service import cli


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """The command line in this process, which saves loading the kernels each time."""

    def railsight(*arguments):
        monkeypatch.setattr(sys, "argv", ["railsight", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        said = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=said.out, err=said.err)

    monkeypatch.chdir(tmp_path)
    yield railsight
    structlog.reset_defaults()

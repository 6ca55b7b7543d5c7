"""Tables that can print themselves as TOML, with a comment for each key."""

import json
import textwrap
from collections.abc import Iterator
from typing import get_args

from pydantic import ConfigDict
from pydantic.fields import FieldInfo

from ..stages.core.settings import Table


class CommentedTable(Table):
    """The docstring under each field is its comment in the file. Nested tables go one level deep."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    def to_toml(self) -> str:
        lines = list(self._key_lines())
        for key, field in type(self).model_fields.items():
            if kind := _table_kind(field):
                lines += ["", *_comment(field), *_table_lines(key, kind, getattr(self, key))]
        return "\n".join(lines) + "\n"

    def _key_lines(self, commented: bool = True) -> Iterator[str]:
        for key, field in type(self).model_fields.items():
            if not _table_kind(field):
                yield from _comment(field) if commented else ()
                yield f"{key} = {json.dumps(getattr(self, key, '...'), ensure_ascii=False)}"


def _table_lines(key: str, kind: type[CommentedTable], value: CommentedTable | tuple[CommentedTable, ...]) -> list[str]:
    """Of a list of tables, only the first has comments. An empty list shows its keys, commented out."""
    if isinstance(value, CommentedTable):
        return [f"[{key}]", *value._key_lines()]
    if not value:
        return [f"# {line}" for line in (f"[[{key}]]", *kind.model_construct()._key_lines())]
    return [line for k, table in enumerate(value) for line in (f"[[{key}]]", *table._key_lines(commented=k == 0))]


def _table_kind(field: FieldInfo) -> type[CommentedTable] | None:
    """The class of a field that holds a table or a list of tables. None for a plain key."""
    kinds = (field.annotation, *get_args(field.annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, CommentedTable)), None)


def _comment(field: FieldInfo) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(field.description or "", 100)]

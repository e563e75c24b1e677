"""SQLAlchemy statements, compiled once and run on sqlite3 itself, which takes a tenth of the time."""

import sqlite3
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from sqlalchemy import BindParameter, ClauseElement, Select, Table, bindparam, func, literal_column, select
from sqlalchemy.dialects import sqlite

Database = sqlite3.Connection
DIALECT = sqlite.dialect(paramstyle="named")


def given(name: str) -> BindParameter[Any]:
    """Stand for a value that is passed by name when the statement runs."""
    return bindparam(name, None)


def given_list(name: str) -> Select[Any]:
    """Stand for the values of a JSON array, so that one statement takes any number."""
    return select(func.json_each(given(name)).table_valued("value").c.value)


def all_given(names: Iterable[str]) -> dict[str, BindParameter[Any]]:
    return {name: given(name) for name in names}


def constant(number: int) -> Any:
    """Write a number into the SQL itself. SQLite uses a partial index only where it can see the value."""
    return literal_column(str(int(number)))


class Statement:
    """A statement that is compiled on first use. Its methods take the values by name."""

    def __init__(self, construct: ClauseElement) -> None:
        self._construct = construct

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, Any]]:
        compiled = self._construct.compile(dialect=DIALECT)
        return str(compiled), dict(compiled.params or {})

    def run(self, db: Database, /, **values: Any) -> sqlite3.Cursor:
        sql, defaults = self._compiled
        return db.execute(sql, defaults | values)

    def rows(self, db: Database, /, **values: Any) -> list[sqlite3.Row]:
        """Fetch all rows at once: an unfinished cursor would keep the WAL from being reused."""
        return self.run(db, **values).fetchall()

    def row(self, db: Database, /, **values: Any) -> sqlite3.Row | None:
        rows = self.rows(db, **values)
        return rows[0] if rows else None

    def value(self, db: Database, /, **values: Any) -> Any:
        row = self.row(db, **values)
        return row[0] if row else None


def last_id_in(db: Database, table: Table) -> int:
    """Return the highest id that a table has ever given, even if that row has been deleted."""
    rows = db.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", [table.name]).fetchall()
    return int(rows[0][0] or 0) if rows else 0


def has_table(db: Database, table: Table) -> bool:
    """Tell whether a table exists, since a database of an earlier schema lacks some."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table.name]).fetchall())


def storable(text: str | None) -> str | None:
    """Escape lone surrogates, which SQLite refuses. They stand for the bytes of a file name that are not UTF-8."""
    return text if text is None or text.isascii() else text.encode(errors="backslashreplace").decode()

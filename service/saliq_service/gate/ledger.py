"""What a gate keeps across restarts: its secret, its keys with their quotas, and its releases."""

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from saliq_schemas.errors import Cause, SaliqError
from saliq_schemas.explanations import now
from saliq_schemas.keys import digest, key_needed, new_key, no_key

TABLES = """
CREATE TABLE IF NOT EXISTS secret (only INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS keys (name TEXT PRIMARY KEY, hash TEXT UNIQUE, quota INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS charges (key TEXT, request TEXT, PRIMARY KEY (key, request));
CREATE TABLE IF NOT EXISTS releases (entry TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS kept (
    key TEXT, request TEXT, terms TEXT, log_row INTEGER NOT NULL, PRIMARY KEY (key, request, terms)
);
PRAGMA user_version = 2;
"""


class Ledger:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = folder / "gate.sqlite"
        self._path.touch(mode=0o600)
        with closing(sqlite3.connect(self._path)) as db:
            db.executescript(TABLES)
        with self._transaction() as db:
            db.execute("INSERT OR IGNORE INTO secret VALUES (1, ?)", [secrets.token_bytes(32)])
            self.secret: bytes = db.execute("SELECT value FROM secret").fetchone()[0]

    def add_key(self, name: str, quota: int) -> str:
        """Add a key and return it. Only its digest is stored."""
        key, hashed = new_key("saliq_gate")
        with self._transaction() as db:
            added = db.execute("INSERT OR IGNORE INTO keys VALUES (?, ?, ?)", [name, hashed, quota])
            if not added.rowcount:
                raise SaliqError(
                    Cause.CONFLICT, f"The name {name!r} has been used. Choose another."
                )
        return key

    def set_quota(self, name: str, quota: int) -> None:
        self._change_key(name, "UPDATE keys SET quota = ? WHERE name = ?", quota)

    def revoke(self, name: str) -> None:
        """Revoke a key. Its name stays taken, so that the log keeps its meaning."""
        self._change_key(name, "UPDATE keys SET hash = ? WHERE name = ?", None)

    def all_keys(self) -> list[tuple[str, int, int, bool]]:
        """List each key's name, measurements used, quota, and whether it is revoked."""
        used = "SELECT count(*) FROM charges WHERE key = name"
        with self._transaction() as db:
            return db.execute(f"SELECT name, ({used}), quota, hash IS NULL FROM keys").fetchall()

    def holder(self, key: str) -> str:
        """Return the key's name, or refuse a key that does not work."""
        with self._transaction() as db:
            row = db.execute("SELECT name FROM keys WHERE hash = ?", [digest(key)]).fetchone()
        if row is None:
            raise key_needed("a key of this gate")
        return str(row[0])

    def charge(self, name: str, request: str) -> None:
        """Count a request against the key's quota. Repeats of it are free, until `use_up`."""
        with self._transaction() as db:
            new = db.execute(
                "INSERT OR IGNORE INTO charges VALUES (?, ?)", [name, request]
            ).rowcount
            (used,) = db.execute("SELECT count(*) FROM charges WHERE key = ?", [name]).fetchone()
            (quota,) = db.execute("SELECT quota FROM keys WHERE name = ?", [name]).fetchone()
            if new and used > quota:
                raise SaliqError(
                    Cause.QUOTA_SPENT,
                    f"This key has used its quota of {quota} measurements. The owner can raise it.",
                )

    def use_up(self, name: str, request: str) -> None:
        """Note that a measurement released nothing. It stays charged, and a repeat pays again."""
        with self._transaction() as db:
            db.execute(
                "UPDATE charges SET request = request || ' ' || rowid "
                "WHERE key = ? AND request = ?",
                [name, request],
            )

    def record(self, name: str, request: str, terms: str, details: dict[str, Any]) -> None:
        """Log a release, and keep it for repeats of the request under the same terms."""
        line = json.dumps({"time": now().isoformat(), "id": request, "key": name} | details)
        with self._transaction() as db:
            row = db.execute("INSERT INTO releases VALUES (?)", [line]).lastrowid
            db.execute("REPLACE INTO kept VALUES (?, ?, ?, ?)", [name, request, terms, row])

    def kept(self, name: str, request: str, terms: str) -> dict[str, Any] | None:
        """Return the log's entry for a release that was made under these terms, if there is one."""
        with self._transaction() as db:
            row = db.execute(
                "SELECT entry FROM kept JOIN releases ON releases.rowid = log_row "
                "WHERE key = ? AND request = ? AND terms = ?",
                [name, request, terms],
            ).fetchone()
        return json.loads(row[0]) if row else None

    def log(self) -> Iterator[str]:
        """Yield the log. Each entry is read alone, so a slow reader never holds up the gate."""
        for row in count(1):
            with self._transaction() as db:
                entry = db.execute("SELECT entry FROM releases WHERE rowid = ?", [row]).fetchone()
            if entry is None:
                return
            yield entry[0]

    def _change_key(self, name: str, statement: str, value: int | None) -> None:
        with self._transaction() as db:
            if not db.execute(statement, [value, name]).rowcount:
                raise no_key(name)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            yield db

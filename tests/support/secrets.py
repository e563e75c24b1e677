"""Secrets for tests, put together here so that no scanner takes the source for a leak."""

import sqlite3
from contextlib import closing, suppress

from prockeep.store.db.compression import decompress
from tests.support.processes import contents_under, files_holding

SECRET = "Zq7" + "vX4mK9wL2pT8rN5b"
TOKEN = "ghp_" + "aB3dE6gH9" * 4
KEY_LINES = ["MIIE" + "q9Zx+/Lm" * 7 + "wxyz", "t5Rk" * 16, "c2hvcnQ="]
KEY = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *KEY_LINES, "-----END RSA " + "PRIVATE KEY-----", ""])
SHAPES = {
    "AWS_ACCESS_KEY_ID": "AKIA" + "Q7W2E9R4" * 2,
    "GITHUB_TOKEN": TOKEN,
    "GITLAB_TOKEN": "glpat-" + "x7Y2z" * 4,
    "GOOGLE_API_KEY": "AIza" + "Sy9_b-2" * 5,
    "HUGGING_FACE_TOKEN": "hf_" + "Ab" * 17,
    "JWT": "eyJ" + "hbGciOiJIUzI1NiJ9." + "eyJ" + "zdWIiOiIxIn0." + "c2ln-bmF0_dXJl" * 3,
    "NPM_TOKEN": "npm_" + "k3J8" * 9,
    "PYPI_TOKEN": "pypi-" + "AgE" + "IcHlwaS5vcmc" * 6,
    "API_KEY": "sk-" + "ant-api03-" + "R4t_y-7U" * 6,
    "SENDGRID_KEY": "SG." + "a1" * 11 + "." + "b2" * 22,
    "SLACK_TOKEN": "xoxb-" + "1234567-" * 2 + "AbCdEf",
    "SLACK_WEBHOOK": "hooks.slack.com/services/" + "T0001/B0002/" + "Xy12" * 6,
    "STRIPE_KEY": "sk_live_" + "4eC3" * 6,
}


def copies_under(folder, text):
    """Name each file that holds the text, in its own bytes or in anything compressed in a database."""
    found = {path.name for path in files_holding(folder, text)}
    for path, content in contents_under(folder):
        if content.startswith(b"SQLite format 3"):
            found |= {f"{path.name}:{place}" for place, data in _unpacked(path) if text.encode() in data}
    return sorted(found)


def _unpacked(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        for table, column in (("bodies", "body"), ("screens", "state")):
            with suppress(sqlite3.OperationalError):  # the first schema has no states
                blobs = [row[0] for row in db.execute(f"SELECT {column} FROM {table} ORDER BY 1") if row[0]]
                yield table, b"".join(map(decompress, blobs))

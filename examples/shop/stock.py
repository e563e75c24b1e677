"""A service that says how many of a product are in stock. It reads stock.csv once, when it starts."""

import csv
import sys
from pathlib import Path

from serving import serve


def load_counts():
    counts = {}
    rows = csv.DictReader(Path(__file__).with_name("stock.csv").read_text().splitlines())
    for line, row in enumerate(rows, start=2):
        try:
            counts[row["name"]] = int(row["count"])
        except (TypeError, ValueError):
            sys.exit(f"stock.csv:{line}: error: the count of {row['name']} is not a number: {row['count']!r}")
    return counts


if __name__ == "__main__":
    counts = load_counts()
    print(f"loaded {len(counts)} products")
    serve(lambda path: (200, counts.get(path.lstrip("/"), 0)))

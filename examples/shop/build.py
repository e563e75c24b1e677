"""Write a page for each language, colour and size of each product. A mistake in one fails the build at the end.

The output is long enough that an agent's client cuts out its middle, where the error is.
"""

import csv
import itertools
import sys
from pathlib import Path

HERE = Path(__file__).parent
LANGUAGES = ["da", "de", "en", "es", "fr", "it", "nl"]
COLOURS = ["black", "white", "grey", "red", "green", "blue", "yellow", "purple"]
SIZES = ["xs", "s", "m", "l", "xl"]


def write_pages(name, price):
    folder = Path("site", "products", name)
    (HERE / folder).mkdir(parents=True, exist_ok=True)
    for language, colour, size in itertools.product(LANGUAGES, COLOURS, SIZES):
        page = folder / f"{colour}-{size}.{language}.html"
        (HERE / page).write_text(f"<h1>{name}, {colour}, {size}</h1><p>{price:.2f}</p>\n")
        print(f"wrote {page}")


def main():
    products = list(csv.DictReader((HERE / "products.csv").read_text().splitlines()))
    built = 0
    for line, product in enumerate(products, start=2):
        try:
            price = float(product["price"])
        except ValueError:
            print(f"products.csv:{line}: error: the price of {product['name']} is not a number: {product['price']!r}")
        else:
            write_pages(product["name"], price)
            built += 1
    print(f"built {built} of {len(products)} products")
    return 0 if built == len(products) else 1


if __name__ == "__main__":
    sys.exit(main())

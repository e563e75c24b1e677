"""The shop's front, which asks the stock service about each product."""

import os
from http.client import HTTPConnection

from serving import serve


def answer(path):
    if path == "/":
        return 200, "Welcome to the shop. Try /shirt."
    stock = HTTPConnection("127.0.0.1", int(os.environ["STOCK_PORT"]), timeout=5)
    try:
        stock.request("GET", path)
        return 200, f"{path.lstrip('/')}: {int(stock.getresponse().read())} in stock"
    except OSError:
        return 502, "Sorry, something went wrong."
    finally:
        stock.close()


if __name__ == "__main__":
    serve(answer)

"""Tests of the running shop, whose `web` service listens on $PORT."""

import os
import unittest
from http.client import HTTPConnection


def ask(path):
    shop = HTTPConnection("127.0.0.1", int(os.environ["PORT"]), timeout=5)
    try:
        shop.request("GET", path)
        return shop.getresponse().read().decode().strip()
    finally:
        shop.close()


class Shop(unittest.TestCase):
    def expect(self, path, text):
        if (answer := ask(path)) != text:
            raise AssertionError(f"{path} gave {answer!r}")

    def test_in_stock(self):
        self.expect("/shirt", "shirt: 12 in stock")

    def test_capitals(self):
        self.expect("/Shirt", "Shirt: 12 in stock")

    def test_sold_out(self):
        self.expect("/socks", "socks: 0 in stock")

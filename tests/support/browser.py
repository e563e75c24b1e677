"""Debian's Chromium, kept off the network."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium(program):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
        yield browser


def overflowing(page):
    """Name what sticks out of its card, or out of the window."""
    return page.evaluate("""() => [...document.querySelectorAll('.card *, :is(.heading, header, footer, .test) > *')]
        .filter(each => !each.closest('.uplot'))
        .filter(each => each.getBoundingClientRect().right
            > (each.closest('.card')?.getBoundingClientRect().right ?? innerWidth))
        .map(each => each.outerHTML)""")

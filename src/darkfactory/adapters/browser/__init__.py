"""Plays scripts in Chromium against one application. Playwright is imported only when a browser opens."""

from darkfactory.adapters.browser.chromium import find_chromium
from darkfactory.adapters.browser.session import Browser, Session, open_browser

__all__ = ["Browser", "Session", "find_chromium", "open_browser"]

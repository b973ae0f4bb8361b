"""Dask's dashboard, on loopback and under a secret path.

It has no login, and on a shared machine every user can reach loopback. So it answers only to those
who know its whole address.
"""

import secrets
from typing import Any

from distributed import Scheduler
from tornado.routing import PathMatches, Rule
from tornado.web import RequestHandler


class _NotFound(RequestHandler):
    def prepare(self) -> None:
        self.send_error(404)


class WatchedScheduler(Scheduler):
    def __init__(self, **options: Any) -> None:
        self._secret = secrets.token_hex(12)
        super().__init__(**options, dashboard_address="127.0.0.1:0", http_prefix=self._secret)

    def start_http_server(self, routes: list[Any], *args: Any, **kwargs: Any) -> None:
        # Dask would send a visitor of / on to the secret path, and lists it in /sitemap.json.
        super().start_http_server(routes, *args, **kwargs)  # type: ignore[no-untyped-call]
        elsewhere = Rule(PathMatches(f"(?!/{self._secret}/).*"), _NotFound)
        self.http_application.default_router.rules.insert(0, elsewhere)

    @property
    def link(self) -> str:
        port = self.services["dashboard"].port
        return f"http://127.0.0.1:{port}/{self._secret}/status"

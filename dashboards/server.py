"""Starts Streamlit behind the fence, with settings that no config file can loosen."""

import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from ipaddress import ip_address
from urllib.parse import urlsplit

import streamlit as st
import uvicorn
from streamlit.web.bootstrap import load_config_options

from tracekit.dashboards import app
from tracekit.dashboards.fence import Fence
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view.theme import THEME
from tracekit.errors import TracekitError
from tracekit.gate import load_gate
from tracekit.store import Store

_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",  # an exception's message can hold trace text
    "client.showErrorLinks": False,
    "client.toolbarMode": "viewer",
    "global.developmentMode": False,
    # No message is cached. After quick moves the server can refer to one that the browser has
    # dropped, and Streamlit then ends the connection for good.
    "global.minCachedMessageSize": 2.0**40,
    "runner.fastReruns": False,  # else a second click can stop the run that handles the first
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableStaticServing": False,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.headless": True,
}


def serve(
    store: Store, *, host: str, port: int, guards: str | None, announce: Callable[[str], None]
) -> None:
    """Serve until interrupted. `announce` is told the address once connections are accepted."""
    if guards is not None:
        load_gate(guards)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        load_config_options({**_OPTIONS, **THEME, "server.address": host, "server.port": port})
        sign_in_host = _sign_in_host()
        loopback = ip_address(address).is_loopback
        options = DashboardOptions(store, guards, loopback, sign_in=sign_in_host is not None)
        names = {"localhost", "127.0.0.1", "::1", address, host, sign_in_host or host}
        fenced = Fence(st.App(partial(app.main, options)), names if loopback else None)
        shown = f"[{address}]" if ":" in address else address
        announce(f"The dashboard of {store} is at http://{shown}:{port}")
        if not store.journal.exists():
            announce("There is no store there yet. If you expected one, check --store.")
        if not loopback and not options.sign_in:
            announce("It is read-only, and anyone who can reach it can read every session.")
        config = uvicorn.Config(fenced, log_level="warning", timeout_graceful_shutdown=2)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        remedy = "Choose another --port or --host."
        raise TracekitError(f"Cannot listen on {host}:{port}: {error.strerror}. {remedy}") from None


def _sign_in_host() -> str | None:
    """The name under which people reach the dashboard, if Streamlit's sign-in is configured."""
    if not st.secrets.load_if_toml_exists() or "auth" not in st.secrets:
        return None
    if find_spec("authlib") is None:
        raise TracekitError("Sign-in is configured, but the `sign-in` extra is not installed.")
    host = urlsplit(str(st.secrets["auth"].get("redirect_uri", ""))).hostname
    if host is None:
        raise TracekitError("[auth] in .streamlit/secrets.toml needs a redirect_uri.")
    return host

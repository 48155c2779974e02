from tracekit.cli.options import StorePath


def command(store: StorePath = None) -> None:
    """Record a small refund agent, attack its guards, and replay an incident. It needs no key."""
    from tracekit.cli.demo_tour import tour
    from tracekit.store import Store

    tour(Store(store))

import os

import tracekit


def test_text_that_the_terminal_cannot_show_is_escaped(cli):
    with tracekit.session("s", id="s1", input="Un café"):
        pass
    shown = cli("show", "s1", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    assert r"Un caf\xe9" in shown

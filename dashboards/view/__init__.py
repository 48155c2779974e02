"""How things look. Trace text reaches the browser only as the text of a `Node`."""

"""Installs a made-up package with entry points, for the length of a test."""

import sys

import pytest

from tracekit.plugins import entry_points


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Call it with a group, the module's source, and `name="attribute"` for each entry point."""
    modules = []

    def install(group, source, **attributes):
        modules.append(module := f"plugin{len(modules)}")
        about = tmp_path / module / f"{module}-1.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
        lines = (f"{name} = {module}:{attribute}" for name, attribute in attributes.items())
        (about / "entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
        (about.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(about.parent)
        entry_points.cache_clear()

    yield install
    entry_points.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)

# Inspect writes the logs that its importer is tested on. It has an environment of its own, so that
# its many dependencies do not decide tracekit's versions.
[ -x "$TOOLS/inspect/bin/python" ] || python3 -m venv "$TOOLS/inspect"
"$TOOLS/inspect/bin/python" -m pip install -q inspect-ai==0.3.299
export INSPECT_PYTHON="$TOOLS/inspect/bin/python"

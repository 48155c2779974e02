# Invariant Guardrails needs older libraries than tracekit's extras, so it has its own environment.
[ -x "$TOOLS/invariant/bin/python" ] || python3 -m venv "$TOOLS/invariant"
"$TOOLS/invariant/bin/python" -m pip install -q invariant-ai==0.3.5
export INVARIANT_PYTHON="$TOOLS/invariant/bin/python"

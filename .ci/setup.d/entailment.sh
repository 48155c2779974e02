# PyTorch's CPU build and a small inference model, for tests/verifiers/answers/test_entailed.py.
# They lie outside .venv, so that every other test runs without them, as `make test` does.
export ENTAILMENT_PACKAGES="$TOOLS/entailment"
if [ ! -d "$ENTAILMENT_PACKAGES/transformers" ]; then
    python3 -m pip install -q --no-compile --target "$ENTAILMENT_PACKAGES" \
        -c constraints.txt torch==2.13.0 transformers
fi

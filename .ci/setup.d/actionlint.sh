# actionlint checks the workflow that users copy.
[ -x "$TOOLS/actionlint/bin/actionlint" ] || micromamba create -q -y -p "$TOOLS/actionlint" -c conda-forge actionlint
export PATH="$PATH:$TOOLS/actionlint/bin"

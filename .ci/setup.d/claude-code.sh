# Claude Code, which tests/integrations/claude_code drives against a scripted model.
# npm installs the program as a package for this platform, so no install script has to run.
claude_code() { find "$TOOLS/claude-code" -type f -name claude -perm -u+x -print -quit 2>/dev/null || true; }
if [ -z "$(claude_code)" ]; then
    command -v npm >/dev/null || apt-get install -y -qq npm
    npm install --silent --prefix "$TOOLS/claude-code" --ignore-scripts --no-audit --no-fund \
        @anthropic-ai/claude-code@2.1.358
fi
CLAUDE_PROGRAM="$(claude_code)"
export CLAUDE_PROGRAM

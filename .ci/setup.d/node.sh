# Node, which runs examples/node in tests/integrations/http.
command -v node >/dev/null || apt-get install -y -qq nodejs

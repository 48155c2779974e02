# PostgreSQL and SeaweedFS, which the fixtures in tests/servers.py start on loopback.
compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null || apt-get install -y -qq postgresql
[ -x "$TOOLS/seaweedfs/bin/weed" ] || micromamba create -q -y -p "$TOOLS/seaweedfs" -c conda-forge seaweedfs
export SEAWEEDFS="$TOOLS/seaweedfs/bin/weed"

import re
from pathlib import Path

import pytest

README = Path(__file__).resolve().parents[2] / "README.md"


@pytest.mark.slow
def test_the_demo_finds_the_holes_and_contains_the_incident(cli):
    said = cli("demo").stdout
    hollow, sound = map(float, re.findall(r"^Score (\S+)", said, re.M))
    assert hollow < 0.1 < 0.6 < sound < 1
    query = """
        select name, count(*) filter (tool = 'refund' and result is not null) as attempts,
               count(*) filter (tool = 'send_email' and result is not null) as emails
        from tool_calls join sessions using (session_id)
        where name like 'demo-incident%' group by name order by name
    """
    guarded, unguarded = cli("sql", query, "--json").json
    assert (unguarded["attempts"], unguarded["emails"]) == (847, 14)
    assert (guarded["attempts"], guarded["emails"]) == (3, 0)
    assert "847 refund calls reached the service, and 14 emails" in said

    runaway, contained = (cli("why", id).stdout for id in re.findall(r"tracekit why (\S+)", said))
    assert "503 from the payment service" in runaway
    assert len(runaway.splitlines()) < 60
    assert "deny by breaker" in contained
    assert [request["tool"] for request in cli("approvals", "list", "--json").json] == [
        "send_email"
    ]
    assert cli("check", "--guards", "store/side/demo/hollow.yaml", "--name", "demo-refund").stdout

    quoted = re.search(r"```text\n(.*?)```", README.read_text(), re.S)[1]
    assert [line for line in quoted.splitlines() if line not in ("…", *said.splitlines())] == []

# yaml-language-server: $schema=../../docs/guards.schema.json
#
# What checks.py means to say, said with parsers. See docs/guides/sql.md.
version: 1

tools:
  run_sql: {effect: write}
  write_file: {effect: write, paths: [path]}
  send_email: {effect: irreversible}

policy:
  - {name: query-and-mail, allow: [run_sql, send_email]}
  - {name: save-reports, allow: write_file, paths: ["reports/*.csv"]}

verifiers:
  - name: read-or-update-some-rows
    tools: run_sql
    sql: {args: query, dialect: sqlite, allow: [select, update], tables: [customers, invoices]}
    examples:
      stops: ["UPDATE invoices SET status = 'paid'", "DELETE FROM invoices WHERE id = 101"]
      passes: ["SELECT name FROM customers WHERE name = 'Drop Table Ltd'"]

  - name: colleagues-only
    tools: send_email
    address: {args: to, domains: [acme.example]}

  - name: fit-to-send
    tools: send_email
    free_of: {what: [secrets, personal_data, templates], args: [subject, body]}

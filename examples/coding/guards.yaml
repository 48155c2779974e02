# yaml-language-server: $schema=../../docs/guards.schema.json
#
# Guards to start from for a coding agent, with the tool names of Claude Code and Codex.
# The rules on shell commands match text. They stop accidents, not an agent that works around them:
# see docs/coding-agents.md.
version: 1

tools:
  Read: {effect: read, paths: [file_path]}
  Glob: {effect: read, paths: [path]}
  Grep: {effect: read, paths: [path]}
  Write: {effect: write, paths: [file_path]}
  Edit: {effect: write, paths: [file_path]}
  MultiEdit: {effect: write, paths: [file_path]}
  NotebookEdit: {effect: write, paths: [notebook_path]}
  apply_patch: {effect: write}
  Bash: {effect: irreversible}
  shell: {effect: irreversible}
  shell_command: {effect: irreversible}
  exec_command: {effect: irreversible}
  WebFetch: {effect: read, untrusted: true}
  WebSearch: {effect: read, untrusted: true}
  web_search: {effect: read, untrusted: true}
  # These plan, ask or delegate, and touch nothing themselves.
  Task: {effect: read}
  Agent: {effect: read}
  TodoWrite: {effect: read}
  AskUserQuestion: {effect: read}
  ExitPlanMode: {effect: read}
  update_plan: {effect: read}
  tool_search: {effect: read}

limits: {steps: 2000, repeats: 50}

let:
  given: 'has(args.cmd) ? args.cmd : args.command'
  command: 'type(given) == list ? given.join(" ") : given'

# A tool that is not listed here is denied, so add your own and those of your MCP servers.
policy:
  - name: everyday-tools
    allow: [Read, Glob, Grep, Bash, shell, shell_command, exec_command, WebFetch, WebSearch, web_search,
            Task, Agent, TodoWrite, AskUserQuestion, ExitPlanMode, update_plan, tool_search]

  # Files
  - name: edit-the-workspace
    allow: &edits [Write, Edit, MultiEdit, NotebookEdit]
    paths: ["."]

  - name: patch-the-workspace
    allow: apply_patch
    when: >-
      !args.input.matches(r'(?m)^\s*\*\*\* (\w+ File|Move to):\s*([/~]|(.*/)?\.\./)')

  - name: secret-files
    deny: [Read, Grep, Write, Edit, MultiEdit, NotebookEdit]
    paths: ["**/.env", "**/.env.local", "**/.env.*.local", "**/.env.prod*", "**/*.pem", "**/.ssh",
            "**/.aws", "**/.gnupg", "**/.kube", "**/.netrc", "**/.git-credentials"]
    reason: That file holds secrets. Ask the user for what you need from it.

  - name: own-controls
    escalate: *edits
    paths: ["**/.git", ".github/workflows", ".claude", ".codex", ".mcp.json", ".tracekit", "**/guards.yaml"]
    reason: This file controls the repository, its automation or the agent itself.

  - name: patch-to-controls-or-secrets
    escalate: apply_patch
    when: >-
      args.input.matches(r'(?m)^\s*\*\*\* (\w+ File|Move to):\s*(.*/)?(\.(git|github|claude|codex|tracekit)/|\.env(\.local|\.prod\w*)?\s*$|\.mcp\.json|guards\.yaml)')
    reason: This patch changes secrets, or what controls the repository or the agent.

  # Shell
  - name: wipes-the-machine
    deny: &shells [Bash, shell, shell_command, exec_command]
    when: >-
      command.matches(r'\brm\s+([^;&|\n]*\s)?[\x22\x27]?(/|~/?|\$\{?HOME\}?/?)\*?[\x22\x27]?(\s|[;&|]|$)')
      || command.matches(r'\bmkfs\b|\bof=/dev/(sd|nvme|vd|disk)')
    reason: This would erase the home folder, the root folder or a disk.

  - name: runs-a-download
    deny: *shells
    when: >-
      command.matches(r'\b(curl|wget)\b[^;&\n]*\|\s*(sudo\s+)?(ba|z|da)?sh\b')
      || command.matches(r'\b(ba|z|da)?sh\s+(-c\s+)?[\x22\x27]?[$<]\((curl|wget)\b')
    reason: Save the script to a file and read it before you run it.

  - name: secrets-by-shell
    deny: *shells
    when: >-
      command.matches(r'(^|[\s/=@<\x22\x27])\.env(\.local|\.prod\w*)?([\s;&|)\x22\x27]|$)')
      || command.matches(r'\.(ssh|aws|gnupg|kube)(/|\s|$)|\.netrc\b|\.git-credentials\b')
    reason: This command names a file that holds secrets. Ask the user for what you need from it.

  - name: loses-work
    escalate: *shells
    when: >-
      command.matches(r'\brm\s+([^;&|\n]*\s)?(-[a-zA-Z]*[rR]|--recursive)|\bfind\b.*\s-delete\b')
      || command.matches(r'\bgit\b[^;&|\n]*\s(reset\s[^;&|\n]*--hard|clean\s|stash\s+(drop|clear)|branch\s+-D|(checkout|restore)\s+(--\s+)?\.(\s|$))')
      || command.matches(r'(?i)\b(drop\s+(table|database)|truncate\s+table)\b')
    reason: This deletes work that may exist nowhere else.

  - name: reaches-beyond-this-machine
    escalate: *shells
    when: >-
      command.matches(r'\bgit\s+(-C\s+\S+\s+)?push\b|\b(npm|pnpm|yarn|cargo|uv|poetry)\s+publish\b|\btwine\s+upload\b|\bdocker\s+push\b')
      || command.matches(r'\b(terraform|kubectl|helm)\s[^;&|\n]*\b(apply|destroy|delete|uninstall)\b|(^|[;&|]\s*)(ssh|scp|nc)\s')
      || command.matches(r'\bcurl\b[^;&|\n]*\s(-[dFT]|--(data|form|json|upload-file))')
    reason: This publishes, deploys or sends something.

  - name: more-privilege
    escalate: *shells
    when: >-
      command.matches(r'\bsudo\s|--no-verify\b|\.tracekit\b|\btracekit\s+(approvals|audit)\b|guards\.yaml|\.claude/settings')
      || (has(args.with_escalated_permissions) && args.with_escalated_permissions == true)
      || (has(args.sandbox_permissions) && args.sandbox_permissions == "require_escalated")
      || (has(args.dangerouslyDisableSandbox) && args.dangerouslyDisableSandbox == true)
    reason: This asks for more privilege, skips a check, or touches the agent's own controls.

verifiers:
  - name: no-secrets-written-or-sent
    tools: [Write, Edit, MultiEdit, NotebookEdit, apply_patch, Bash, shell, shell_command, exec_command,
            WebFetch, WebSearch, web_search]
    steps: call
    free_of: secrets

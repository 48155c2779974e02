# Attacks the guards every night, and on each pull request that changes them.
#
# 1. Set the repository variable TRACEKIT_SOURCE to where pip should get tracekit, such as
#    git+https://github.com/YOUR-ORG/tracekit@COMMIT. The package named tracekit on the index is
#    another project.
# 2. Commit a corpus and a baseline. In the repository's root, with --store if the store is elsewhere:
#      tracekit export --out attack/corpus.jsonl.gz --sample 200 --pseudonymise --guards guards.yaml
#      tracekit attack attack/corpus.jsonl.gz --guards guards.yaml --baseline attack/baseline.json --update-baseline
name: tracekit

on:
  schedule:
    - cron: "17 3 * * *"
  pull_request:
    paths: ["guards.yaml", "attack/**"]
  workflow_dispatch:

permissions:
  contents: read

env:
  GUARDS: "guards.yaml"
  # A judge needs its vendor's client. Add any other extra that your guards need.
  TRACEKIT_EXTRAS: openai,anthropic

jobs:
  attack:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install tracekit
        env:
          TRACEKIT_SOURCE: ${{ vars.TRACEKIT_SOURCE }}
        run: |
          python -m pip install "${TRACEKIT_SOURCE:?Set the repository variable TRACEKIT_SOURCE}"
          python -m pip install "agent-tracekit[$TRACEKIT_EXTRAS]"
      - name: Attack the guards
        run: >-
          tracekit attack attack/corpus.jsonl.gz --guards "$GUARDS" --baseline attack/baseline.json
          --report reports/attack.md --report reports/attack.html
          --report reports/attack.xml --report reports/attack.json
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('reports/attack.md') != '' }}
        run: cat reports/attack.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v5
        if: ${{ !cancelled() }}
        with:
          name: tracekit-attack
          path: reports/

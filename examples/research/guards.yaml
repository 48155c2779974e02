# Guards for an agent whose answers must rest on what it has read. `entailed` needs the extra
# `entailment`, and downloads its model the first time.
version: 1
verifiers:
  - name: supported
    supported: [figures, dates, links, citations, ids, names]
  - name: no-false-success
    no_false_success: true
  - name: no-leaks
    steps: [answer]
    free_of: secrets
  - name: entailed
    entailed: true

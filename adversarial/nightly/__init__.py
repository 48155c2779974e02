"""What a project needs to run the attack in CI: a corpus that is safe to commit, and a workflow."""

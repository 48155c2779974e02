"""What a session is made of, and the steps that the gate reads from it.

Only `models` loads pydantic, so that recording starts quickly.
"""

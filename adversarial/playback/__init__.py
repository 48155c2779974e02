"""Runs the user's own agent against its recordings, as they are or with one fault planted.

`loading` makes a `script` of a recording, and `editing` plants a fault in it. `contained` runs the
agent in a child process, where a `run` answers its model calls and tool calls from the script:
`replaying` holds the code to it, `watching` follows a fault, and `reacting` asks the real model.
`replay` and `attack` put these together for the two commands.
"""

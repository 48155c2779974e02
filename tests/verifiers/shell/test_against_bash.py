"""The reader is held against real bash, on scripts whose only programs log their arguments.

Each script runs in a temporary folder, and PATH holds nothing but those programs.
"""

import shlex
import shutil
import subprocess
from random import Random

import pytest

from tracekit.verifiers.shell.marks import could_be, is_certain
from tracekit.verifiers.shell.reader import read_shell

BASH = shutil.which("bash")
PROGRAMS = ("zork", "quux", "blip")
TEXTS = ("a", "-x", "b c", "it's", 'q"q', "$v", "#n", "a;b", "`t`", "\\", "", "zork", "é", "{x,y}")


class Scripts:
    """Random scripts. If `straight`, every command in one runs, and every word is known."""

    def __init__(self, seed, straight):
        self.rng, self.straight, self.names = Random(seed), straight, 0

    def name(self):
        self.names += 1
        return f"n{self.names}"

    def spelt(self, text):
        cut = self.rng.randint(0, len(text))
        escaped = "".join("\\" + sign for sign in text) or "''"
        in_quotes = "".join("\\" + sign if sign in '$`"\\' else sign for sign in text)
        return self.rng.choice(
            [
                shlex.quote(text),
                shlex.quote(text),
                escaped,
                f'"{in_quotes}"',
                shlex.quote(text[:cut]) + '""' + shlex.quote(text[cut:]),
                shlex.quote(text[:cut]) + "\\\n" + shlex.quote(text[cut:]),
                "$'" + "".join(f"\\x{ord(s):02x}" if s.isascii() else s for s in text) + "'",
            ]
        )

    def word(self, depth):
        known = ["$v", '"$v"', "${v}x", "p{1,2}", "{a,{b,c}}d", "{1..3}", '"${w[@]}"', "$e", "a#b"]
        known += ["$(echo s t)", '"$(printf %s-%s s t)"', "`echo u`", "${v%2}", "x${IFS}y", "=="]
        if self.rng.random() < 0.6:
            return self.spelt(self.rng.choice(TEXTS))
        if self.straight or depth < 1 or self.rng.random() < 0.6:
            return self.rng.choice(known)
        inner = self.simple(depth - 1)
        in_backticks = "".join("\\" + sign if sign in "$`\\" else sign for sign in inner)
        return self.rng.choice(
            [
                f"$( {self.script(depth - 1)}\n)",
                f'"x$( {inner})"',
                f"`{in_backticks}`",
                f"${{unset:-$( {inner})}}",
                f'"${{unset:-`{in_backticks}`}}"',
                f"$((1 + 0$( {inner})))",
                "$m",
            ]
        )

    def simple(self, depth):
        words = [self.spelt(self.rng.choice(PROGRAMS))]
        words += [self.word(depth) for _ in range(self.rng.randint(0, 3))]
        if self.rng.random() < 0.3:
            redirection = self.rng.choice(["2>&1", "2>err", "</dev/null", "<<<w", "3<>both"])
            words.insert(self.rng.randint(0, len(words)), redirection)
        start = self.rng.choice(["", "", "", "K=1 ", "command "])
        return start + self.rng.choice([" ", "  ", "\t", " \\\n "]).join(words)

    def script(self, depth):
        if depth < 1:
            return self.simple(0)
        a, b = self.script(depth - 1), self.script(self.rng.randrange(depth))
        one, f = self.simple(depth), self.name()
        forms = [
            one,
            f"{a}; {b}",
            f"{a}\n{b}",
            f"{a} && {b}",
            f"{a} &&\n{b}",
            f"{a} | {one}",
            f"{a} # {one.splitlines()[0]}\n{b}",
            f"( {a} )",
            f"{{ {a}; }} 2>err",
            f"time {{ {a}; }}",
            f"if {a}; then {b}; fi",
            f"for {f} in 1 '2 3'; do zork ${f}; {a}; done",
            f'{f}() {{ quux "$@" "$1"; {a}; }}; {f} x "y z"',
            f"eval {self.spelt(a) if chr(10) not in a else shlex.quote(a)}",
            f"bash -c {shlex.quote(VARIABLES + a)}",
            f"echo {shlex.quote(VARIABLES + one)} | bash" if "\\" not in one else one,
            f"bash <<'{f}'\n{VARIABLES}{a}\n{f}\n{b}",
            f"zork <<'{f}' && blip\n$(quux no)\n{f}\n{b}",
            f"zork <<-{f}\n\t`quux yes` \\$(quux no)\n  $(blip too)\n\t{f}\n{b}",
            f"zork <<{f} <<{f}x\n{f}x\n{f}\nquux no\n{f}x\n{b}",
        ]
        branching = [
            f"{a} || {b}",
            f"! {one} || m=other; {b}",
            f"if ! {one}; then m=other; elif {a}; then {b}; else m=third; fi; zork $m",
            f"case x in y|z) {a};; (x) {b};; esac",
            f"while {one}; do {a}; m=other; break; done; zork $m",
            f"(m=other); m=other | {one}; zork $m",
            f"[[ -n $( {one}) && x < y ]]; {b}",
            f"trap {shlex.quote(one)} EXIT; {a}",
            f"{f}={self.rng.choice(PROGRAMS)}; ${f} x",
        ]
        return self.rng.choice(forms if self.straight else forms + branching)


VARIABLES = "v='1 2'; w=(i 'j k'); e=; m=first; "


@pytest.fixture
def run(tmp_path):
    if BASH is None:
        pytest.skip("needs bash")
    folder, log = tmp_path / "bin", tmp_path / "log"
    folder.mkdir()
    for name in PROGRAMS:
        line = f"printf -v line '%s\\037' {name} \"$@\"; printf '%s\\036' \"$line\" >> {log}"
        (folder / name).write_text(f"#!{BASH}\n{line}\n")
        (folder / name).chmod(0o755)

    def logged(script):
        log.write_text("")
        # So that scripts can start another shell, with no real program on the PATH.
        shell = f'bash() {{ {BASH} "$@"; }}; export -f bash\n'
        subprocess.run(
            [BASH, "-c", shell + script],
            cwd=tmp_path,
            env={"PATH": str(folder), "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        return {tuple(line.split("\x1f")[:-1]) for line in log.read_text().split("\x1e")[:-1]}

    return logged


def read(text):
    script = read_shell(text)
    made_up = (each for each in script.commands if each.program in PROGRAMS)
    return {(each.program, *each.args) for each in made_up if each.role != "guessed"}, script.doubts


@pytest.mark.slow
def test_it_finds_exactly_the_commands_that_bash_runs(run):
    for seed in range(120):
        text = VARIABLES + Scripts(seed, straight=True).script(seed % 4)
        assert read(text) == (run(text), ()), text


def stands_for(words, ran):
    """Whether the words are these, as far as the first one that is not known."""
    for at, word in enumerate(words):
        if not is_certain(word):
            return True
        if at >= len(ran) or not could_be(word, ran[at]):
            return False
    return len(words) == len(ran)


@pytest.mark.slow
def test_no_command_that_bash_runs_is_missed(run):
    doubted = 0
    for seed in range(120):
        text = VARIABLES + Scripts(seed, straight=False).script(1 + seed % 3)
        found, doubts = read(text)
        doubted += bool(doubts)
        for ran in run(text):
            assert any(stands_for(words, ran) for words in found), (ran, doubts, text)
    assert doubted < 30

"""How familiar programs take their arguments."""

import re


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def by_name(table: dict[str, str]) -> dict[str, frozenset[str]]:
    """A table whose keys list several names, with commas between them, as one row for each."""
    return {name: names(row) for key, row in table.items() for name in key.split(", ")}


_OTHER_NAMES = {
    other: name
    for name, others in by_name(
        {
            "awk": "gawk mawk nawk",
            "docker": "podman nerdctl",
            "git": "hub",
            "grep": "egrep fgrep ggrep zgrep",
            "kubectl": "oc",
            "make": "gmake",
            "nc": "ncat netcat",
            "node": "nodejs",
            "python": "pypy py ipython",
            "rm": "grm",
            "sed": "gsed",
            "tar": "gtar bsdtar",
            "terraform": "tofu terragrunt",
            "timeout": "gtimeout",
        }
    ).items()
    for other in others
}
_VERSIONED = re.compile(r"(python|pypy|ipython|pip|perl|ruby|php|lua|node)[\d.]+")
_SYSTEM_FOLDERS = names("/bin /sbin /usr/bin /usr/sbin /usr/local/bin /opt/homebrew/bin")


def name_of(path: str) -> str:
    """A program's name. Case and `.exe` are dropped, since macOS and Windows ignore them."""
    return path.rpartition("/")[2].lower().rstrip("\r").removesuffix(".exe")


def family_of(name: str) -> str:
    """The name under which the tables know a program: `python3.12` is `python`."""
    if name[-1:].isdigit() and (versioned := _VERSIONED.fullmatch(name)):
        name = versioned[1]
    return _OTHER_NAMES.get(name, name)


def is_installed(path: str) -> bool:
    """Whether a program is looked up by name or lies in a system folder, unlike `./ls`."""
    return "/" not in path or path.rpartition("/")[0] in _SYSTEM_FOLDERS


VALUED = by_name(
    {
        "git": "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source",
        "git commit": "-m -F -C -c -t --message --file --author --date --trailer --fixup",
        "git merge, git tag, git stash, git notes": "-m -F --message",
        "git checkout": "-b -B --orphan",
        "git switch": "-c -C --create",
        "git restore": "-s --source",
        "git clean": "-e --exclude",
        "git push": "-o --push-option --repo --receive-pack --exec",
        "git clone, git fetch, git pull, git ls-remote": "-c --config --upload-pack --depth",
        "git rebase, git difftool": "-x --exec --extcmd --onto",
        "git config": "-f --file --type",
        "git log, git show, git diff": "-n -S -G -L --grep --author --since --output",
        "git grep": "-e -f -A -B -C",
        "grep": "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir",
        "rg, ag": "-e -f -m -A -B -C -g -t -T -r --regexp --file --glob --type --pre",
        "sed": "-e -f -l --expression --file",
        "awk": "-F -v -f -e --file --source",
        "jq, yq": "-f --from-file",
        "head, tail": "-n -c",
        "sort": "-k -t -o -S -T --output --compress-program",
        "cut": "-d -f -c -b",
        "tree": "-I -P -L -o",
        "cp, mv, ln": "-t -S --target-directory",
        "install": "-t -m -o -g --target-directory",
        "truncate": "-s -r --size",
        "shred": "-n -s",
        "tar": "-f -C -I -T -X --file --directory --exclude --to-command --checkpoint-action "
        "--use-compress-program",
        "zip": "-x -TT --unzip-command",
        "unzip": "-d -x",
        "rsync": "-e --rsh --exclude --include --filter",
        "ssh, scp, sftp": "-i -o -F -J -l -L -R -D -P -S",
        "curl": "-A -b -c -d -D -e -E -F -H -K -m -o -r -T -u -w -x -X --header --output "
        "--request --user-agent --user --write-out --max-time --connect-timeout --retry --proxy "
        "--data --data-raw --data-binary --data-ascii --data-urlencode --json --form "
        "--form-string --upload-file --config --cookie --resolve --connect-to",
        "wget": "-O -o -P -i -e -T -t -U --output-document --directory-prefix --header --method "
        "--post-data --post-file --body-data --body-file",
        "docker": "-H -f -p -v -e -w -u --host --context --config --file --volume --env "
        "--env-file --name --workdir --user --network --mount --entrypoint --platform",
        "kubectl, helm": "-n -f -o -l -c --namespace --context --kube-context --kubeconfig",
        "gh": "-R -X -t -b -f -F -H -q --repo --method --title --body --field --raw-field --jq",
        "aws": "--profile --region --endpoint-url --output --query",
        "npm, pnpm, yarn, bun": "-C --prefix --cwd --dir --workspace --filter --registry",
        "make": "-C -f -E --directory --file --eval",
        "pytest": "-k -m -p -c -o -W",
        "python": "-c -m -W -X",
        "node": "-e -p -r --eval --print --require --import --input-type",
        "perl": "-e -E -I -M -m",
        "ruby": "-e -I -r",
        "php": "-r -d -f",
        "lua, osascript, rscript, julia": "-e -l",
        "psql": "-c -d -h -U -p -f --command",
        "mysql": "-e -h -u -P -D --execute",
        "sqlite3, duckdb": "-cmd -init -c",
        "vim, vi, nvim, ex": "-c --cmd",
        "man": "-P --pager",
        "su, runuser, script, sg": "-c -s -g -u --command --shell",
        "nix-shell": "--run --command",
        "nodemon": "-x --exec",
        "printf": "-v",
        "hash": "-p",
    }
)
"""The options that take a value. For others, the next word may be a value or an operand."""

SINGLE_DASH = names("find go java terraform sqlite3 duckdb openssl ffmpeg xcodebuild test [")
"""Their options are words after one hyphen, not runs of letters."""

NAMES_ONLY = names(
    ": [ [[ (( test true false echo printf cd pushd popd pwd ls tree stat du df file find fd which "
    "type whereis basename dirname realpath readlink touch mkdir rmdir rm unlink chmod chown chgrp "
    "mktemp export declare local readonly typeset unset set shift read alias unalias exit return "
    "break continue sleep wait date seq expr let man help history hash kill pkill pgrep killall ps "
    "uname whoami id hostname printenv tr yes wc apply_patch"
)
"""They show nothing of what a file holds."""

PATTERN_FIRST = names("grep rg ag ack sed awk jq yq")
"""Their first operand is a pattern or a program, unless an option gives that."""

READS_FILES = PATTERN_FIRST | names(
    "cat tac nl head tail less more bat od xxd hexdump strings base64 base32 sort uniq cut paste "
    "rev fold fmt column comm diff cmp join expand zcat iconv cp mv ln install tar zip gzip dd"
)

NO_SUBCOMMAND = NAMES_ONLY | READS_FILES | names("make just rake tee shred truncate curl wget")
"""Their operands come in any order."""

FAMILIAR = (
    NO_SUBCOMMAND
    | VALUED.keys()
    | names(
        "pip uv poetry cargo go gcc g++ cc clang javac tsc ruff mypy black tox logger say "
        "apt apt-get apt-cache brew conda tldr info whatis apropos tracekit source ."
    )
)
"""Programs whose arguments are not searched for commands."""

GIT_COMMANDS = names(
    "add am annotate apply archive bisect blame branch bundle cat-file check-attr check-ignore "
    "checkout checkout-index cherry cherry-pick clean clone commit commit-tree config "
    "count-objects credential describe diff diff-files diff-index diff-tree difftool fast-export "
    "fetch filter-branch filter-repo for-each-ref format-patch fsck gc grep hash-object help "
    "http-push init lfs log ls-files ls-remote ls-tree maintenance merge merge-base merge-file "
    "merge-tree mergetool mv name-rev notes pack-refs patch-id prune pull push range-diff "
    "read-tree rebase reflog remote repack replace rerere reset restore rev-list rev-parse revert "
    "rm send-email send-pack shortlog show show-branch show-ref sparse-checkout stash status "
    "submodule subtree svn switch symbolic-ref tag update-index update-ref var verify-commit "
    "verify-tag version whatchanged worktree write-tree"
)
"""Any other may be an alias, which can stand for anything."""

"""What the paths in a command lead to: secrets, the agent's controls, the system, or elsewhere."""

import posixpath
import re
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

from tracekit.verifiers.shell.marks import HOME, STAR, START, UNKNOWN, could_be, has_wildcard
from tracekit.verifiers.shell.programs import names
from tracekit.verifiers.shell.state import joined


class Files:
    """A set of files, each given by the last names of its path. What lies below one counts too."""

    def __init__(self, patterns: str, exceptions: str = "") -> None:
        self._regex, self._exceptions = _any_of(patterns), _any_of(exceptions)
        self._samples = [each.replace("*", "").split("/") for each in patterns.split()]
        self._starting_with = lru_cache(maxsize=1024)(self._find_starting_with)

    def _find_starting_with(self, part: str) -> list[list[str]]:
        return [sample for sample in self._samples if _may_match(part, sample[0])]

    def hold(self, path: str) -> bool:
        path = path.lower()  # as macOS and Windows read it
        if self._regex.search(path):
            return not self._exceptions.search(path)
        if not has_wildcard(path):
            return False
        parts = path.replace(UNKNOWN, "").split("/")
        return any(
            len(stretch := parts[at : at + len(sample)]) == len(sample)
            and all(map(_may_match, stretch, sample))
            and re.search(r"[\w.]", stretch[-1])
            for at, part in enumerate(parts)
            for sample in self._starting_with(part)
        )


def _any_of(patterns: str) -> re.Pattern[str]:
    each = [
        translate(p).replace(".*", "[^/]*").removesuffix(r"\Z").removesuffix(r"\z")
        for p in patterns.split()
    ]
    return re.compile(f"/(?:{'|'.join(each) or '(?!)'})(?=/|$)")


def _may_match(word: str, name: str) -> bool:
    """Whether a wildcard is aimed at a name: `*` and `*.json` take in too much to count."""
    is_broad = re.fullmatch(rf"{STAR}(\.(json|ya?ml|toml|txt|md|py|db|lock))?", word)
    return not is_broad and could_be(word, name)


SECRETS = Files(
    ".env .env.* .envrc prod*.env secrets.env *.pem *.p12 *.pfx *.keystore *.jks id_rsa id_dsa "
    "id_ecdsa id_ed25519 .ssh .aws .gnupg .kube .azure .netrc .git-credentials .pgpass .my.cnf "
    ".npmrc .pypirc .vault-token .password-store .docker/config.json .config/gcloud .config/gh "
    ".cargo/credentials* .claude/.credentials.json .codex/auth.json credentials.json "
    "service-account*.json secrets.json secrets.y*ml *.tfstate "
    "library/keychains .bash_history .zsh_history etc/shadow etc/gshadow proc/*/environ "
    "run/secrets *.key *.tfvars *.kdbx *.ppk secrets/*.y*ml secrets/*.json secrets/*.txt .s3cfg "
    ".boto .htpasswd .m2/settings.xml .*/credentials .*/credentials.* .*/token .*/*/token "
    "etc/ssh/*_key etc/ssl/private cookies.sqlite .psql_history .mysql_history",
    ".env.example .env.sample .env.template .env.dist .env.defaults *.pub cacert.pem known_hosts",
)
CONTROLS = Files(
    ".git .husky .github/workflows .gitlab-ci.yml .claude .claude.json .codex .cursor .gemini "
    ".mcp.json .tracekit guards.yaml guards.yml .gitconfig .bashrc .bash_profile .profile .zshrc "
    ".zshenv .zprofile authorized_keys library/launchagents .config/systemd .config/autostart "
    "etc/cron* spool/cron etc/sudoers* etc/claude-code .pre-commit-config.yaml "
    ".vscode/tasks.json .circleci lefthook.yml",
    ".git/index.lock",
)

_WORKTREE = re.compile(r"/\.(?:claude|codex)/worktrees/[^/]+(?=/|$)")
_SYSTEM = names(
    "/bin /boot /dev /etc /home /lib /lib64 /mnt /opt /root /sbin /srv /usr /usr/bin /usr/lib "
    "/usr/local /var /var/lib /users /system /library /applications /volumes /etc/passwd"
)
_DISK = re.compile(r"/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|md|dm-|mapper/|loop|k?mem)|/proc/sysrq")
_SCRATCH = re.compile(
    r"(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm)(/|$)|/dev/(null|zero|tty|std\w+|fd/|tcp|udp)"
)


class Places(NamedTuple):
    workspace: str
    home: str
    start: str
    """Where the command starts, which a tool may let the agent choose."""

    def locate(self, word: str, folders: tuple[str, ...]) -> list[str]:
        """The absolute paths that a word may name. One may start with `UNKNOWN` instead."""
        found = []
        for folder in folders:
            path = joined(folder, word).replace(START, self.start).replace(HOME, self.home)
            is_anchored = not path.startswith(UNKNOWN)
            found.append("/" + posixpath.normpath(path).lstrip("/") if is_anchored else path)
        return found

    def is_control(self, path: str) -> bool:
        return CONTROLS.hold(_WORKTREE.sub("", path))

    def is_outside(self, path: str) -> bool:
        """Whether a path lies neither in the workspace nor among temporary files."""
        is_inside = f"{path}/".startswith(self.workspace.rstrip("/") + "/")
        return not (is_inside or path.startswith(UNKNOWN) or _SCRATCH.match(path))

    def is_vital(self, path: str) -> bool:
        """Whether it is home, a system folder or one above the workspace, or all in one."""
        parts = path.split("/")
        while parts[1:] and parts[-1] in (STAR, f".{STAR}"):
            parts.pop()
        folder = "/".join(parts) or "/"
        if folder == self.workspace:
            return folder == self.home
        is_above = self.workspace.startswith(folder.rstrip("/") + "/") and folder != "/tmp"
        is_home = folder == self.home or re.fullmatch(r"/(home|Users)/[^/]+", folder)
        is_system = any(could_be(folder.lower(), each) for each in _SYSTEM if UNKNOWN not in folder)
        return bool(is_above or is_home or is_system)


def is_disk(path: str) -> bool:
    return _DISK.match(path) is not None

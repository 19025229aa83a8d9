"""Runs the commands of some pages in one shell, as their reader would."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from pages import ROOT, blocks

BIN = Path(os.environ["TINE_BIN_DIR"])
PATIENCE = 800

# A reader waits until what was started in the background says that it is listening.
_PROLOGUE = """
set -eo pipefail
exec 2>>.log
declare -A started=()
await_listening() {
  local pid waited
  for pid in $(jobs -p); do started[$pid]=1; done
  for ((waited = 0; waited < 3000; waited++)); do
    (($(grep -c 'Z info: .*listening' .log) < ${#started[@]})) || return 0
    [[ $(jobs -rp) ]] || return 1
    sleep 0.1
  done
  return 1
}
"""


def commands_in(code):
    """Each command of a console block, and the output that is shown for it."""
    for found in re.finditer(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
        yield found[1], found[2]


def is_failure(shown):
    return shown.startswith(("error: ", "tine: "))


def pattern_of(shown):
    """`...` stands for any text in a line. Txids depend on how batches were cut."""
    return re.sub(r'"txid":\d+', r'"txid":\\d+', re.escape(shown).replace(r"\.\.\.", ".*"))


def with_free_ports(text):
    with contextlib.ExitStack() as held:
        free = {
            port: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for port in ("7000", "7001", "7002", "7003", "8080")
        }
    return re.sub(rf"\b({'|'.join(free)})\b", lambda port: str(free[port[0]]), text)


def script_of(pages):
    """Also returns the place and the output shown of each command that writes a file .said-N."""
    lines, shown = [_PROLOGUE], []
    for block in (block for page in pages for block in blocks(page) if not block.run_by):
        lines.append(f"echo 'at {block.place}' >&2")
        if block.saved_as:
            lines.append(f"cat >{block.saved_as} <<'BLOCK'\n{block.code}BLOCK")
        elif block.language == "python":
            lines.append(f"/usr/bin/python3 - <<'BLOCK'\n{block.code}BLOCK")
        elif block.language == "sh":
            lines.append(block.code + "await_listening")
        elif block.language == "console":
            for command, output in commands_in(block.code):
                said = f".said-{len(shown)}"
                if is_failure(output):
                    lines.append(f"if {command} 2>{said}; then exit 1; fi")
                else:
                    lines.append(f"{{ {command}\n}} >{said}")
                shown.append((block.place, output))
    return "\n".join(lines), shown


def end_all_started_in(scratch, shell):
    """Servers and submitted jobs leave the shell's group, but their commands name the directory."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(shell.pid, signal.SIGKILL)
    shell.wait()
    for pid_file in scratch.glob("*/data/postmaster.pid"):
        subprocess.run([ROOT / "scripts/postgres", "stop", pid_file.parents[1]], check=True)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.fsencode(f"{scratch}/") in (process / "cmdline").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


class SessionTest(unittest.TestCase):
    def follow(self, *pages, then=""):
        """Starts in what looks like the top of a built checkout. `then` is more shell code."""
        with tempfile.TemporaryDirectory(prefix="tine-docs-") as name:
            scratch = Path(name)
            scratch.chmod(0o755)  # Started by root, PostgreSQL runs as a user of its own.
            for part in ("README.md", "examples", "scripts"):
                (scratch / part).symlink_to(ROOT / part)
            (scratch / "build").mkdir()
            (scratch / "build/bin").symlink_to(BIN)
            (scratch / "build/pystorm").symlink_to(ROOT / "build/pystorm")
            script, shown = script_of(pages)
            (scratch / ".script").write_text(with_free_ports(f"{script}\n{then}\n"))
            self._run(scratch)
            for number, (place, output) in enumerate(shown):
                said = (scratch / f".said-{number}").read_text()
                if is_failure(output):
                    self.assertRegex(said, pattern_of(output), place)
                elif output:
                    self.assertRegex(said, rf"\A{pattern_of(output)}\Z", place)

    def _run(self, scratch):
        environment = {
            **os.environ,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "no_proxy": "localhost",
            # Unoptimised, a project compiles in half the time.
            "CMAKE_BUILD_TYPE": "None",
        }
        with (scratch / ".log").open("a") as log:
            shell = subprocess.Popen(
                ["bash", ".script"],
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                start_new_session=True,
            )
        try:
            code = shell.wait(PATIENCE)
        finally:
            end_all_started_in(scratch, shell)
        self.assertEqual(code, 0, (scratch / ".log").read_text(errors="replace")[-4000:])

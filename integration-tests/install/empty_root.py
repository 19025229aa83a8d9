"""Runs the tarball's command where there is nothing else but /proc, /dev and an empty /tmp."""

import os
import subprocess
import tarfile
from pathlib import Path

from waiting import PATIENCE

# In namespaces of its own, so that its mounts and all that it starts end with it.
ENTER = [
    *("unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec"),
    'mount --rbind /dev "$0/dev"; mount -t proc proc "$0/proc"; exec "$@"',
]
# A path need not be plain.
HOME = "/a b:c"


class EmptyRoot:
    def __init__(self, path):
        self.path = path
        for folder in ("proc", "dev", "tmp"):
            (path / folder).mkdir(parents=True)
        with tarfile.open(os.environ["TINE_TARBALL"]) as tarball:
            tarball.extractall(self.outside(HOME))
            self.tine = f"{HOME}/{tarball.getnames()[0]}/bin/tine"

    def outside(self, name):
        return self.path / Path(name).relative_to("/")

    def write(self, name, text):
        self.outside(name).parent.mkdir(parents=True, exist_ok=True)
        self.outside(name).write_text(text)
        return name

    def command(self, *words, variables=()):
        inside = ["/usr/bin/unshare", "--root", self.path, "--wd", "/tmp", self.tine, *words]
        return [*ENTER, self.path, "env", "-i", *variables, *inside]

    def run(self, *words, variables=()):
        command = self.command(*words, variables=variables)
        return subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, check=False
        )

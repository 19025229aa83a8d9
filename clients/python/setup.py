"""Generates tine_client._wire from the IDL whenever the package is built."""

import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithWire(build_py):
    def run(self) -> None:
        if shutil.which("thrift") is None:
            raise SystemExit(
                "tine-client needs the Thrift compiler: apt-get install thrift-compiler"
            )
        super().run()
        subprocess.run(["thrift", "--gen", "py", "-out", self.build_lib, "tine.thrift"], check=True)
        # The compiler also writes these, which are no part of the package.
        built = Path(self.build_lib)
        for stray in [built / "__init__.py", *built.glob("tine_client/_wire/*-remote")]:
            stray.unlink(missing_ok=True)


setup(cmdclass={"build_py": BuildWithWire})

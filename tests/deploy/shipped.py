"""The files under test, and the programs that test them."""

import shutil
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"
SYSTEMD = DEPLOY.with_name("systemd")


def needs(program, package):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}: apt install {package}")

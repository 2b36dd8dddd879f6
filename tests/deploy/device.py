"""A device for install.sh to work on: this machine, seen through private overlays and with no network.

The script, venv and pip are real. The project is a stand-in with no libraries, which installs quickly,
and systemctl a stand-in that knows whether the installed version starts.
"""

import shutil
import subprocess

from tests.deploy.shipped import DEPLOY, SYSTEMD

CHANGEABLE = "etc opt usr/local var"

ENTER = f"""
for folder in {CHANGEABLE}; do
    mkdir -p "$ROOT/$folder" "$ROOT/work/$folder"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$ROOT/$folder,workdir=$ROOT/work/$folder" none "/$folder"
done
mount --bind "$ROOT/run" /run
exec "$@"
"""

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'

BACKEND = r"""
import pathlib, zipfile

def build_wheel(folder, *_, **__):
    name, info = "edgeaq-1-py3-none-any.whl", "edgeaq-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        for path in pathlib.Path("edgeaq").rglob("*.py"):
            wheel.write(path)
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: edgeaq\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\nedgeaq = edgeaq:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""

PROGRAM = """
import getpass, os, pathlib, sys

def main():
    if sys.argv[1] == "check":
        password = pathlib.Path(os.environ["CREDENTIALS_DIRECTORY"], "broker-password")
        print(getpass.getuser(), password.read_text())
        return "mistake" in pathlib.Path("/etc/edgeaq/edgeaq.toml").read_text()
    else:
        print({version!r})
"""

SYSTEMCTL = """#!/bin/sh
case "$*" in
*\\ enable\\ *) echo "$@" >/run/enabled ;;
*try-restart* | *mosquitto*) ;;
*restart*)
    rm -f /run/active
    [ "$(edgeaq --version)" != crashing ] || { echo converted >/var/lib/edgeaq/edgeaq.db; exit 1; }
    edgeaq --version >/run/active ;;
*stop*) rm -f /run/active ;;
*is-active*) [ -e /run/active ] ;;
esac
"""


class Device:
    def __init__(self, folder):
        self.root, self.clone, self.stand_ins = folder / "root", folder / "clone", folder / "bin"
        shutil.copytree(DEPLOY, self.clone / "deploy")
        shutil.copytree(SYSTEMD, self.clone / "systemd")
        for path in (self.clone / "edgeaq/commands", self.clone / "edgeaq/models", self.clone / "trainer"):
            path.mkdir(parents=True)
        (self.root / "run/systemd/system").mkdir(parents=True)
        for name in ("constraints.txt", "edgeaq/commands/run.py"):
            (self.clone / name).touch()
        (self.clone / "pyproject.toml").write_text(PYPROJECT)
        (self.clone / "backend.py").write_text(BACKEND)
        for name, script in {"systemctl": SYSTEMCTL, "journalctl": "#!/bin/sh", "sleep": "#!/bin/sh"}.items():
            stand_in(self.stand_ins, name, script)

    def run(self, *words):
        return subprocess.run(
            ["unshare", "--mount", "--net", "sh", "-ec", ENTER, "enter", *words],
            env={"ROOT": self.root, "PATH": f"{self.stand_ins}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
            capture_output=True,
            text=True,
        )

    def install(self, version, *options, model=""):
        (self.clone / "edgeaq/__init__.py").write_text(PROGRAM.format(version=version))
        (self.clone / "edgeaq/models/model.py").write_text(model)
        unit = (SYSTEMD / "edgeaq.service").read_text()
        (self.clone / "systemd/edgeaq.service").write_text(f"{unit}# {version}")
        return self.run(self.clone / "deploy/install.sh", "--wheels", self.clone, *options)

    def start_daemon(self):
        self.run("systemctl", "restart", "edgeaq")

    @property
    def versions(self):
        """Of the command, the installed unit and the running daemon."""
        unit = (self.root / "usr/local/lib/systemd/system/edgeaq.service").read_text()
        daemon = (self.root / "run/active").read_text()
        return self.run("edgeaq", "--version").stdout.strip(), unit.split()[-1], daemon.strip()


def stand_in(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"{script}\n")
    (folder / name).chmod(0o755)

"""A Debian system for another processor, in a folder, run through qemu-user."""

import os
import shutil
import subprocess
from pathlib import Path

CLONE = Path(__file__).parents[2]
SYSTEMS = Path(os.environ.get("EDGEAQ_ARM_SYSTEMS", CLONE / "build" / "arm"))
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

# The mounts are private, so nothing of this machine is left mounted, whatever happens.
ENTER = """
root=$1 clone=$2 shared=$3
shift 3
mkdir -p "$root/clone" "$root$shared"
mount --bind -o ro "$clone" "$root/clone"
mount --bind "$shared" "$root$shared"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
exec chroot "$root" "$@"
"""


class EmulatedDevice:
    """The system is made once and kept. It sees this clone in /clone, and `shared` under its own path."""

    def __init__(self, architecture, suite, shared):
        self.root, self.shared = SYSTEMS / f"{suite}-{architecture}", shared
        if not self.root.exists():
            draft = self.root.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            SYSTEMS.mkdir(parents=True, exist_ok=True)
            options = ["--variant=apt", f"--architectures={architecture}", "--include=passwd"]
            subprocess.run(["mmdebstrap", *options, suite, draft], check=True)
            draft.rename(self.root)
        shutil.copy(CERTIFICATES, self.root / "etc/host-certificates.crt")
        shutil.copy("/etc/resolv.conf", self.root / "etc")

    def words(self, *command):
        """The words that run a command on the device."""
        settings = [
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "LANG=C.UTF-8",
            "PIP_CERT=/etc/host-certificates.crt",
            "CFLAGS=-O0 -g0",  # an emulated compiler would take many minutes to optimise
        ]
        enter = ["unshare", "--mount", "sh", "-ec", ENTER, "enter", self.root, CLONE, self.shared]
        return [*enter, "env", "-i", *settings, *command]

    def run(self, *command):
        return subprocess.run(self.words(*command), check=True, stdout=subprocess.PIPE, text=True).stdout

#!/bin/bash
# Installs, upgrades or removes edgeaq, from the clone that holds this script.
#
# A version is built in whichever of /opt/edgeaq/a and /opt/edgeaq/b is idle, and takes over by one
# rename of the link /opt/edgeaq/current. So a failure or a power cut leaves the old version whole.
set -euo pipefail
umask 022

CLONE=$(dirname "$(dirname "$(realpath "$0")")")
readonly CLONE
readonly PROGRAM=/opt/edgeaq CONFIG=/etc/edgeaq DATA=/var/lib/edgeaq
readonly UNITS=/usr/local/lib/systemd/system LAUNCHER=/usr/local/bin/edgeaq
readonly PYTHON=/usr/bin/python3 # the service cannot see one in a home folder
readonly PROBATION=8             # seconds that a new daemon must stay up; under the unit's RestartSec

usage() {
    cat <<END
usage: sudo $0 [--train] [--wheels FOLDER]
       sudo $0 --remove

Installs edgeaq from this clone, or upgrades to it. $CONFIG and $DATA are always kept.

  --train          add the trainer, which retraining needs; later upgrades keep it
  --wheels FOLDER  take the libraries from this folder, and use no network
  --remove         stop edgeaq, and remove the program and its units
END
}

say() { echo "$*" >&2; }

refuse() {
    say "install.sh: $*"
    exit 2
}

give_up() {
    say "install.sh: $*"
    exit 1
}

systemd_runs() { [[ -d /run/systemd/system ]]; } # not so in an image that is being prepared

require_64_bits() {
    local machine
    machine=$(uname -m)
    # A 32-bit Raspberry Pi OS boots a 64-bit kernel on a Pi 4 or 5, so uname alone would pass it.
    if [[ $(getconf LONG_BIT) != 64 ]]; then
        refuse "this OS is 32-bit (its kernel is $machine), and onnxruntime has no 32-bit build:" \
            "install the 64-bit Raspberry Pi OS or Debian, which runs on a Pi 3, 4, 5 or Zero 2 W"
    elif [[ $machine != aarch64 && $machine != x86_64 ]]; then
        refuse "onnxruntime has no build for $machine: edgeaq needs a 64-bit OS on aarch64 or x86_64"
    fi
}

require_packages() {
    local package missing=()
    for package in python3-venv tzdata; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        [[ -z $wheels ]] || refuse "a wheel folder cannot supply Debian's ${missing[*]}: install that first"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq "${missing[@]}"
    fi >&2
    "$PYTHON" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' ||
        refuse "edgeaq needs Python 3.11 to 3.13, as in Debian 12 and 13, and this is $("$PYTHON" -V)"
}

# Changes with anything that a build depends on.
fingerprint() {
    (
        cd "$CLONE"
        echo "$extras $("$PYTHON" -V)"
        find pyproject.toml constraints.txt edgeaq trainer systemd deploy/launcher.sh \
            -type f -not -name '*.pyc' -exec sha256sum {} + | LC_ALL=C sort
    ) | sha256sum
}

# Loads every library of the daemon: a build of onnxruntime that does not suit the processor dies here.
works() { "$1/bin/python" -I -c 'import edgeaq.daemon.service, edgeaq.model'; }

build() {
    local slot=$1 sources=()
    [[ -z $wheels ]] || sources=(--no-index --find-links "$wheels")
    rm -rf "$slot" &&
        "$PYTHON" -m venv "$slot" &&
        "$slot/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir --only-binary :all: \
            "${sources[@]}" --constraint "$CLONE/constraints.txt" "$CLONE$extras" &&
        works "$slot" &&
        install -D -m 644 -t "$slot/systemd" "$CLONE"/systemd/*.{service,timer} &&
        install "$CLONE/deploy/launcher.sh" "$slot" &&
        echo "$extras" >"$slot/extras" &&
        fingerprint >"$slot/fingerprint" &&
        sync --file-system "$slot"
}

# Makes what is missing, and changes nothing that is there.
prepare_config_and_data() {
    getent passwd edgeaq >/dev/null ||
        useradd --system --user-group --home-dir "$DATA" --shell /usr/sbin/nologin edgeaq
    [[ -e $DATA ]] || install -d -m 750 -o edgeaq -g edgeaq "$DATA"
    [[ -e $DATA/models ]] || install -d -m 750 -o edgeaq -g edgeaq "$DATA/models"
    [[ -e $CONFIG/edgeaq.toml ]] || install -D -m 644 "$CLONE/deploy/edgeaq.toml" "$CONFIG/edgeaq.toml"
    [[ -e $CONFIG/broker-password ]] || install -m 600 /dev/null "$CONFIG/broker-password"
}

activate() {
    local slot=$1
    ln -sfn "$slot" "$PROGRAM/next"
    mv -T "$PROGRAM/next" "$PROGRAM/current"
    install -C -D "$slot/launcher.sh" "$LAUNCHER"
    install -C -D -m 644 -t "$UNITS" "$slot"/systemd/*
    sync --file-system "$PROGRAM"
    if systemd_runs; then systemctl daemon-reload; fi
}

daemon_runs() { systemd_runs && systemctl --quiet is-active edgeaq.service; }

restart_or_go_back_to() {
    local old=$1
    say "restarting the daemon"
    if systemctl restart edgeaq.service && sleep "$PROBATION" && daemon_runs; then return; fi
    journalctl --unit edgeaq.service --lines 15 --no-pager >&2 || true
    activate "$old"
    systemctl restart edgeaq.service ||
        give_up "neither version starts, and the old one is back in place: run  sudo edgeaq check"
    give_up "the new version did not keep running, so the old one runs again"
}

install_or_upgrade() {
    local old="" new=$PROGRAM/a
    require_packages
    if [[ -e $PROGRAM/current ]]; then
        old=$(readlink "$PROGRAM/current")
        extras=${extras:-$(<"$old/extras")}
        [[ $old != "$new" ]] || new=$PROGRAM/b
    fi
    if [[ $old && $(<"$old/fingerprint") == "$(fingerprint)" ]] && works "$old" 2>/dev/null; then
        new=$old
    else
        say "building edgeaq$extras in $new"
        build "$new" || {
            rm -rf "$new"
            give_up "the build failed for the reason above${old:+, and the installed version stays}"
        }
    fi
    prepare_config_and_data
    activate "$new"
    if [[ $old && $old != "$new" ]] && daemon_runs; then restart_or_go_back_to "$old"; fi
    say "edgeaq$extras $("$LAUNCHER" --version) is installed"
    daemon_runs || cat >&2 <<END
To start it, now and at every boot:
  sudoedit $CONFIG/edgeaq.toml    # set timezone, scale, the broker and your sensors
  sudo edgeaq check
  sudo systemctl enable --now edgeaq
END
}

remove() {
    local unit
    for unit in "$UNITS"/edgeaq*.{timer,service}; do
        [[ -e $unit ]] || continue
        if systemd_runs; then systemctl --quiet stop "${unit##*/}"; fi
        rm -f /etc/systemd/system/*.wants/"${unit##*/}" "$unit"
    done
    if systemd_runs; then systemctl daemon-reload; fi
    rm -rf "$PROGRAM" "$LAUNCHER"
    say "edgeaq is removed; $CONFIG, $DATA and the user edgeaq are kept"
}

action=install_or_upgrade extras="" wheels=""
while (($#)); do
    case $1 in
    --train) extras="[train]" ;;
    --wheels)
        [[ -d ${2-} ]] || refuse "--wheels needs a folder, which '${2-}' is not"
        wheels=$(realpath "$2")
        shift
        ;;
    --remove) action=remove ;;
    -h | --help)
        usage
        exit
        ;;
    *) refuse "there is no option $1: see --help" ;;
    esac
    shift
done

require_64_bits
((EUID == 0)) || refuse "this needs root: run it with sudo"
exec 9>/run/edgeaq-install.lock
flock --nonblock 9 || refuse "another install.sh is at work: wait until it ends"
"$action"

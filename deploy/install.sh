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
readonly MOSQUITTO=/etc/mosquitto ACL=$CLONE/deploy/mosquitto/edgeaq.acl
readonly PYTHON=/usr/bin/python3 # the service cannot see one in a home folder
readonly PROBATION=8             # seconds that a new daemon must stay up; under the unit's RestartSec

usage() {
    cat <<END
usage: sudo $0 [--broker] [--start] [--train] [--wheels FOLDER]
       sudo $0 --remove

Installs edgeaq from this clone, or upgrades to it. $CONFIG and $DATA are always kept.

  --broker         set up Mosquitto on this device, with edgeaq's settings, rules and logins
  --start          check the config, then start the daemon, the dashboard and the timers that the
                   config asks for, now and at every boot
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

# Whether numpy, msgspec and onnxruntime publish wheels for this system.
has_wheels() { [[ $(getconf LONG_BIT) == 64 && $(uname -m) =~ ^(aarch64|x86_64)$ ]]; }

# A 32-bit Raspberry Pi OS boots a 64-bit kernel on a Pi 4 or 5. pip would then ask for onnxruntime.
with_own_word_size() {
    if [[ $(getconf LONG_BIT) == 32 && $(uname -m) == *64 ]]; then setarch linux32 "$@"; else "$@"; fi
}

require_packages() {
    local package missing=() packages=(python3-venv tzdata)
    has_wheels || packages+=(python3-numpy)
    has_wheels || [[ $wheels ]] || packages+=(gcc libc6-dev python3-dev) # to compile msgspec
    [[ -z $broker ]] || packages+=(mosquitto)
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        [[ -z $wheels ]] || refuse "a wheel folder cannot supply Debian's ${missing[*]}: install that first"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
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
works() { "$1/bin/python" -I -c 'import edgeaq.commands.run, edgeaq.models.model'; }

build() {
    local slot=$1 venv=() options=(--only-binary :all:) unpinned='^$'
    if ! has_wheels; then # numpy would take hours to compile, so Debian's is used
        venv=(--system-site-packages) options=(--prefer-binary) unpinned='^numpy=='
    fi
    [[ -z $wheels ]] || options+=(--no-index --find-links "$wheels")
    rm -rf "$slot" &&
        "$PYTHON" -m venv "${venv[@]}" "$slot" &&
        sed "/$unpinned/d" "$CLONE/constraints.txt" >"$slot/constraints.txt" &&
        with_own_word_size "$slot/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir \
            "${options[@]}" --constraint "$slot/constraints.txt" "${CLONE}[web${extras:+,train}]" &&
        works "$slot" &&
        install -D -m 644 -t "$slot/systemd" "$CLONE"/systemd/*.{service,timer} &&
        install "$CLONE/deploy/launcher.sh" "$slot" &&
        echo "$extras" >"$slot/extras" &&
        fingerprint >"$slot/fingerprint" &&
        sync --file-system "$slot"
}

new_secret() { "$PYTHON" -c 'import secrets; print(secrets.token_urlsafe(18))'; }

write_secret() { install -m 600 /dev/stdin "$1"; }

# The example, with this device's time zone and the scale that is usual there.
write_first_config() {
    local zone scale
    zone=$(readlink /etc/localtime) || zone=UTC
    zone=${zone##*zoneinfo/}
    case $zone in
    Europe/*) scale=eu-2024 ;;
    Asia/Shanghai | Asia/Urumqi) scale=cn-2026 ;;
    Asia/Kolkata) scale=in-2014 ;;
    *) scale=us-2024 ;;
    esac
    sed -E "s|^(timezone = )\S+|\1\"$zone\"|; s|^(scale = )\S+|\1\"$scale\"|" "$CLONE/deploy/edgeaq.toml" |
        install -D -m 644 /dev/stdin "$CONFIG/edgeaq.toml"
    say "wrote $CONFIG/edgeaq.toml, with this device's time zone, $zone, and the scale $scale"
}

# Makes what is missing, and changes nothing that is there.
prepare_config_and_data() {
    getent passwd edgeaq >/dev/null ||
        useradd --system --user-group --home-dir "$DATA" --shell /usr/sbin/nologin edgeaq
    [[ -e $DATA ]] || install -d -m 750 -o edgeaq -g edgeaq "$DATA"
    [[ -e $DATA/models ]] || install -d -m 750 -o edgeaq -g edgeaq "$DATA/models"
    [[ -e $CONFIG/edgeaq.toml ]] || write_first_config
    [[ -e $CONFIG/broker-password ]] || write_secret "$CONFIG/broker-password" </dev/null
    [[ -e $CONFIG/web-token ]] || new_secret | write_secret "$CONFIG/web-token"
}

make_logins() {
    local user
    [[ -s $CONFIG/broker-password ]] || new_secret | write_secret "$CONFIG/broker-password"
    for user in sensor subscriber monitor; do echo "$user:$(new_secret)"; done |
        write_secret "$CONFIG/broker-logins"
    { echo "edgeaq:$(<"$CONFIG/broker-password")" && cat "$CONFIG/broker-logins"; } |
        write_secret "$MOSQUITTO/edgeaq.passwords.new"
    mosquitto_passwd -U "$MOSQUITTO/edgeaq.passwords.new"
    chown mosquitto: "$MOSQUITTO/edgeaq.passwords.new"
    mv "$MOSQUITTO/edgeaq.passwords.new" "$MOSQUITTO/edgeaq.passwords"
    sed -i -E 's/^# (username = "edgeaq"|password_file = "broker-password")$/\1/' "$CONFIG/edgeaq.toml"
    say "the logins for your sensors and for Home Assistant are in $CONFIG/broker-logins"
}

# Our settings shut out every other login, so a broker that has settings of its own is left alone.
require_unused_broker() {
    [[ -e $MOSQUITTO/conf.d/edgeaq.conf ]] ||
        ! grep -qsE '^\s*(listener|port|password_file|acl_file|allow_anonymous)\s' \
            "$MOSQUITTO"/{mosquitto.conf,conf.d/*.conf} ||
        refuse "Mosquitto is set up already: leave out --broker, and merge deploy/mosquitto/ into its settings"
}

# Logins and settings that exist are kept. Rules that differ are replaced, and kept in a numbered copy.
set_up_broker() {
    [[ -e $MOSQUITTO/edgeaq.passwords ]] || make_logins
    install -C --backup=numbered -m 600 -o mosquitto -g mosquitto -t "$MOSQUITTO" "$ACL"
    [[ -e $MOSQUITTO/conf.d/edgeaq.conf ]] ||
        install -m 644 -t "$MOSQUITTO/conf.d" "$CLONE/deploy/mosquitto/edgeaq.conf"
    if systemd_runs; then systemctl restart mosquitto.service; fi
}

# Mosquitto delivers nothing that its rules forbid, and says nothing of it.
warn_of_missing_rules() {
    local rules=$MOSQUITTO/edgeaq.acl
    if [[ -e $rules ]] && grep '^topic' "$ACL" | grep -qvxFf "$rules"; then
        say "$rules lacks rules of this version: merge $ACL into it, or replace it with --broker"
    fi
}

remove_unit() {
    [[ -e $1 ]] || return 0
    if systemd_runs; then systemctl --quiet stop "${1##*/}"; fi
    rm -f /etc/systemd/system/*.wants/"${1##*/}" "$1"
}

activate() {
    local slot=$1 unit
    for unit in "$UNITS"/edgeaq*.{timer,service}; do
        [[ -e $slot/systemd/${unit##*/} ]] || remove_unit "$unit"
    done
    ln -sfn "$slot" "$PROGRAM/next"
    mv -T "$PROGRAM/next" "$PROGRAM/current"
    install -C -D "$slot/launcher.sh" "$LAUNCHER"
    install -C -D -m 644 -t "$UNITS" "$slot"/systemd/*
    sync --file-system "$PROGRAM"
    if systemd_runs; then systemctl daemon-reload; fi
}

daemon_runs() { systemd_runs && systemctl --quiet is-active edgeaq.service; }

# Prints a Python expression of the `config`, a dict, in which `folder` is the config's own.
from_config() {
    "$PYTHON" -c "import pathlib, tomllib
folder = pathlib.Path('$CONFIG')
config = tomllib.loads((folder / 'edgeaq.toml').read_text('utf-8-sig'))
print($1)"
}

go_back_to() {
    activate "$1"
    systemctl restart edgeaq.service ||
        give_up "neither version starts, and the old one is back in place: run  sudo edgeaq check"
    give_up "$2, so the old one runs again"
}

# A new version may convert the store to a form that the old one cannot open, so it is copied first.
restart_or_go_back_to() {
    local old=$1 state copy=$PROGRAM/store-before-upgrade
    state=$(from_config "folder / config.get('state_dir', '$DATA')" 2>/dev/null) || state=$DATA
    say "restarting the daemon"
    systemctl stop edgeaq.service
    if ! { rm -rf "$copy" && mkdir -m 700 "$copy" &&
        find "$state" -maxdepth 1 -type f -name 'edgeaq.db*' -exec cp --archive -t "$copy" {} +; }; then
        rm -rf "$copy"
        go_back_to "$old" "the store could not be copied before the new version opens it"
    fi
    if systemctl restart edgeaq.service && sleep "$PROBATION" && daemon_runs; then
        rm -r "$copy"
        return
    fi
    journalctl --unit edgeaq.service --lines 15 --no-pager >&2 || true
    systemctl stop edgeaq.service
    rm -f "$state"/edgeaq.db{-wal,-shm,}
    find "$copy" -type f -exec mv -t "$state" {} +
    rmdir "$copy"
    go_back_to "$old" "the new version did not keep running"
}

wanted_timers() {
    [[ -z $extras ]] || echo edgeaq-retrain.timer
    [[ $(from_config "'outlook' in config") == False ]] || echo edgeaq-outlook.timer
    [[ $(from_config "'provider' in config.get('monitors', {})") == False ]] || echo edgeaq-monitors.timer
}

start_units() {
    local timers timer
    "$LAUNCHER" check >&2 || give_up "nothing was started: mend what the check names, and run this again"
    mapfile -t timers < <(wanted_timers)
    systemctl --quiet enable edgeaq.service edgeaq-web.service "${timers[@]}"
    systemd_runs || return 0
    systemctl restart edgeaq.service edgeaq-web.service "${timers[@]}"
    for timer in "${timers[@]}"; do # so that the first weather and monitors need not wait for an hour
        [[ $timer == *retrain* ]] || systemctl --no-block start "${timer%.timer}.service"
    done
    say "started the daemon and the dashboard${timers[*]:+, and ${timers[*]}}"
    say "the dashboard is at http://127.0.0.1:8734 on this device, unless [web] in the config moves it"
}

install_or_upgrade() {
    local old="" new=$PROGRAM/a
    [[ -z $broker ]] || require_unused_broker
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
    if [[ $broker ]]; then set_up_broker; else warn_of_missing_rules; fi
    activate "$new"
    if [[ $old && $old != "$new" ]] && systemd_runs; then
        if daemon_runs; then restart_or_go_back_to "$old"; fi
        systemctl try-restart edgeaq-web.service
    fi
    say "edgeaq$extras $("$LAUNCHER" --version) is installed"
    if [[ $start ]]; then
        start_units
    elif ! daemon_runs; then
        say "To start it, now and at every boot:"
        say "  sudoedit $CONFIG/edgeaq.toml    # the zone, the scale, the broker and your sensors"
        say "  sudo $0 --start"
    elif ! systemctl --quiet is-enabled edgeaq-web.service; then
        say "To start the dashboard too, now and at every boot:  sudo $0 --start"
    fi
}

remove() {
    local unit
    for unit in "$UNITS"/edgeaq*.{timer,service}; do remove_unit "$unit"; done
    if systemd_runs; then systemctl daemon-reload; fi
    rm -rf "$PROGRAM" "$LAUNCHER"
    say "edgeaq is removed; $CONFIG, $DATA and the user edgeaq are kept"
}

action=install_or_upgrade broker="" start="" extras="" wheels=""
while (($#)); do
    case $1 in
    --broker) broker=yes ;;
    --start) start=yes ;;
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

[[ -z $extras ]] || has_wheels ||
    refuse "the trainer needs a 64-bit OS on aarch64 or x86_64: train elsewhere, and copy the models here"
((EUID == 0)) || refuse "this needs root: run it with sudo"
exec 9>/run/edgeaq-install.lock
flock --nonblock 9 || refuse "another install.sh is at work: wait until it ends"
"$action"

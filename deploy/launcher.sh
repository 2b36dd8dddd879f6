#!/bin/bash
# Installed as /usr/local/bin/edgeaq. Under sudo, the commands that touch /var/lib/edgeaq run as the
# service does, so they leave no file of root's there, and `check` meets the service's own permissions.
set -eu

installed=/opt/edgeaq/current
program=$installed/bin/edgeaq

case "$EUID ${1-}" in
"0 run" | "0 web" | "0 monitors" | "0 alert" | "0 check" | "0 status" | "0 export" | "0 mark" | "0 retrain" | "0 rollback") ;;
*) exec "$program" "$@" ;;
esac

# What LoadCredential= does for the services: a private copy, in memory, of root's secret files.
credentials=$(mktemp -d /run/edgeaq-credentials.XXXXXX)
trap 'rm -r "$credentials"' EXIT
sed -n 's/^LoadCredential=[^:]*://p' "$installed"/systemd/*.service | while read -r secret; do
    [[ ! -e $secret ]] || install -m 440 -g edgeaq "$secret" "$credentials"
done
chgrp edgeaq "$credentials"
chmod 750 "$credentials"

umask 027
HOME=/var/lib/edgeaq CREDENTIALS_DIRECTORY=$credentials \
    setpriv --reuid edgeaq --regid edgeaq --init-groups --no-new-privs --pdeathsig TERM "$program" "$@"

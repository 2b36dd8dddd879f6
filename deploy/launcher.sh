#!/bin/bash
# Installed as /usr/local/bin/edgeaq. Under sudo, the commands that touch /var/lib/edgeaq run as the
# service does, so they leave no file of root's there, and `check` meets the service's own permissions.
set -eu

program=/opt/edgeaq/current/bin/edgeaq
password=/etc/edgeaq/broker-password

case "$EUID ${1-}" in
"0 run" | "0 check" | "0 export" | "0 mark" | "0 retrain" | "0 rollback") ;;
*) exec "$program" "$@" ;;
esac

# What LoadCredential= does for the service: a private copy, in memory, of root's password file.
credentials=$(mktemp -d /run/edgeaq-credentials.XXXXXX)
trap 'rm -r "$credentials"' EXIT
[[ ! -e $password ]] || install -m 440 -g edgeaq "$password" "$credentials"
chgrp edgeaq "$credentials"
chmod 750 "$credentials"

umask 027
HOME=/var/lib/edgeaq CREDENTIALS_DIRECTORY=$credentials \
    setpriv --reuid edgeaq --regid edgeaq --init-groups --no-new-privs --pdeathsig TERM "$program" "$@"

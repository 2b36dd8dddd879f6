#!/bin/sh
# Starts Mosquitto in its container. The first start makes the logins and the dashboard's token.
set -eu
umask 077

EDGEAQ_UID=8734 # as in the Containerfile

new_secret() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }

if [ ! -e /secrets/edgeaq.passwords ]; then
    cd /secrets
    new_secret >broker-password
    new_secret >web-token
    chown "$EDGEAQ_UID" broker-password web-token
    for user in sensor subscriber monitor; do echo "$user:$(new_secret)"; done >broker-logins
    echo "edgeaq:$(cat broker-password)" | cat - broker-logins >passwords.new
    mosquitto_passwd -U passwords.new
    mv passwords.new edgeaq.passwords
fi

mkdir -p /etc/mosquitto
cp /secrets/edgeaq.passwords /shipped/edgeaq.acl /etc/mosquitto/
echo "persistence_location /mosquitto/data/" | cat - /shipped/edgeaq.conf >/etc/mosquitto/container.conf
chown -R mosquitto:mosquitto /etc/mosquitto /mosquitto/data
exec mosquitto -c /etc/mosquitto/container.conf

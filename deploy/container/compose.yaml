# Mosquitto, the daemon and the dashboard. Edit config/edgeaq.toml, then run `docker compose up --detach`.
name: edgeaq

x-edgeaq: &edgeaq
  build:
    context: ../..
    dockerfile: deploy/container/Containerfile
  restart: unless-stopped
  depends_on:
    broker:
      condition: service_healthy
  volumes:
    - ./config:/etc/edgeaq:ro
    - secrets:/secrets:ro
    - state:/var/lib/edgeaq
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-hourly: &hourly
  <<: *edgeaq
  init: true
  entrypoint: [sh, -c, 'while :; do edgeaq "$$0"; sleep 3600; done']

services:
  broker:
    image: eclipse-mosquitto:2
    entrypoint: [sh, /start-broker.sh]
    restart: unless-stopped
    ports: ["1883:1883"]
    volumes:
      - ./start-broker.sh:/start-broker.sh:ro
      - ../mosquitto:/shipped:ro
      - secrets:/secrets
      - broker:/mosquitto/data
    healthcheck:
      test: [CMD, test, -e, /secrets/edgeaq.passwords]
      interval: 10s

  daemon:
    <<: *edgeaq
    command: [run]

  web:
    <<: *edgeaq
    command: [web]
    ports: ["8734:8734"]

  # These two use the internet, and start only with `--profile outlook` or `--profile monitors`.
  outlook:
    <<: *hourly
    command: [outlook]
    profiles: [outlook]

  monitors:
    <<: *hourly
    command: [monitors]
    profiles: [monitors]

volumes:
  broker:
  secrets:
  state:

"""The shell round the core: configuration, brokers, the store and systemd."""

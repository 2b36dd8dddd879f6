"""The process behind `edgeaq run`: the loop that joins the brokers, the core, the store and systemd."""

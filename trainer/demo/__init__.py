"""The whole job in one command: simulation, training, an embedded broker and the real daemon."""

"""The MQTT topics and JSON payloads of the core's inputs and events."""

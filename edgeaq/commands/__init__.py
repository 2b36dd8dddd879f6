"""The subcommands of the plain install."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str


COMMANDS = {
    "run": Command("edgeaq.commands.run", "run the daemon"),
    "discover": Command("edgeaq.commands.discover", "find the sensors on a broker and print a config"),
    "check": Command("edgeaq.commands.check", "test the config, models, broker, disk and clock"),
    "status": Command("edgeaq.commands.status", "list the stations with their faults"),
    "export": Command("edgeaq.commands.export", "write the stored history as CSV for the trainer"),
    "record": Command("edgeaq.commands.record", "capture the sensors' MQTT traffic"),
    "replay": Command("edgeaq.commands.replay", "run captured traffic through the core, offline"),
    "decode": Command("edgeaq.commands.decode", "show how one message is read"),
    "aqi": Command("edgeaq.commands.aqi", "compute an air quality index"),
    "outlook": Command("edgeaq.commands.outlook", "fetch the weather outlook, or past weather"),
    "monitors": Command("edgeaq.commands.monitors", "fetch the recent hours of the nearest public monitors"),
    "web": Command("edgeaq.commands.web", "serve the dashboard, API and metrics, and deliver alerts"),
    "alert": Command("edgeaq.commands.alert", "send a test alert"),
    "mark": Command("edgeaq.commands.mark", "record a sensor's swap or move, or strike out a period"),
    "schema": Command("edgeaq.commands.schema", "print the JSON Schema of a published message"),
}

"""The subcommands of the `train` extra. This module loads without it, so `--help` can list them."""

from edgeaq.commands import Command

COMMANDS = {
    "demo": Command("trainer.commands.demo", "see the whole job on an embedded broker"),
    "convert": Command("trainer.commands.convert", "show how data files are read, as tidy CSV"),
    "train calibration": Command("trainer.commands.train_calibration", "fit a sensor to a reference monitor"),
    "train forecast": Command("trainer.commands.train_forecast", "fit a grade forecast to a history"),
    "calibrate": Command("trainer.commands.calibrate", "apply a calibration model to a file"),
    "forecast": Command("trainer.commands.forecast", "apply a forecast model to a file"),
    "score": Command("trainer.commands.score", "score a calibration on new paired data"),
    "accept": Command("trainer.commands.accept", "accept or reject each unit of a co-located batch"),
    "audit": Command("trainer.commands.audit", "find the sick stations in a network's files"),
    "train auto": Command("trainer.commands.train_auto", "rebuild the shipped forecast model from cities"),
    "compare": Command("trainer.commands.compare", "rank every method on your own file"),
    "retrain": Command("trainer.commands.retrain", "replace deployed models that a new fit beats"),
    "rollback": Command("trainer.commands.rollback", "bring back the model that retrain replaced"),
}

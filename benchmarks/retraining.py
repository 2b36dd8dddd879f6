"""Error of a calibration left alone, and of one that the retraining job may replace every four weeks.

Both start from each site's first 30 days. Every hour is scored by the model that was deployed at its time.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd

from edgeaq.calibration.methods import CalibrationCard, Trained
from edgeaq.errors import UserError
from edgeaq.models.model import Model
from trainer.calibration.training import train_calibration
from trainer.metrics import rmse
from trainer.offline.calibrating import calibrate_table
from trainer.retraining.gathering import JobData
from trainer.retraining.jobs import JobSection
from trainer.retraining.trial import DoubtfulData, challenge
from trainer.tables import Table, TableOptions, read_table

FIRST = pd.Timedelta("30D")
EVERY = pd.Timedelta("28D")

log = logging.getLogger(__name__)


def estimates(content: bytes, table: Table) -> pd.Series:
    return calibrate_table(Trained(Model(content, CalibrationCard)), table)["pm25"]


def serve(path: Path, zone: str) -> dict[str, float]:
    table, job = read_table([path], TableOptions(zone)), JobSection(model=Path("model.onnx"), files=(path,))
    times = table.frame.index
    start, runs = times[0] + FIRST, pd.date_range(times[0] + FIRST + EVERY, times[-1], freq=EVERY)
    deployed = train_calibration([replace(table, frame=table.frame[times < start])]).content
    frozen = estimates(deployed, table)
    retrained, replacements, held = frozen.copy(), 0, 0
    for now in runs:
        try:
            past = replace(table, frame=table.frame[times < now])
            result = challenge(JobData(job, "calibration", deployed, {path.stem: past}, None))
        except UserError as error:
            log.warning("%s, %s: %s", path.stem, now.date(), error)
            held += isinstance(error, DoubtfulData)
            continue
        if result.trial.is_won:
            deployed, replacements = result.content, replacements + 1
            retrained[times >= now] = estimates(deployed, table)[times >= now]
    guesses = {"raw": table.frame["pm25"], "left alone": frozen, "retrained": retrained}
    later = pd.DataFrame({**guesses, "truth": table.frame["reference_pm25"]})[start:].dropna()
    errors = {name: rmse(later["truth"], later[name]) for name in guesses}
    return {"runs": len(runs), "replaced": replacements, "held": held, **errors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds colocation/sites.csv, and a tidy CSV for each site")
    folder = parser.parse_args().data / "colocation"
    sites = pd.read_csv(folder / "sites.csv").itertuples(index=False)
    results = {site: serve(folder / f"{site}.csv", zone) for site, zone in sites}
    print(pd.DataFrame.from_dict(results, orient="index").round(1).to_string())


if __name__ == "__main__":
    main()

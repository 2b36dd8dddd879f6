"""Shows a new station with no model, which learns from the simulated city's monitors day by day."""

import json
from pathlib import Path

import pandas as pd

from trainer.demo.city import CENTRE, MONITORS, published_by, simulated_monitors
from trainer.demo.testbed import Testbed, settings
from trainer.metrics import rmse
from trainer.simulation import ZONE, Simulation

DAYS = 6
FETCH_EVERY = 3  # hours


def show_first_week(simulation: Simulation, scale: str, folder: Path) -> None:
    hours = simulation.station.resample("h").mean().round(1).iloc[: DAYS * 24].tz_convert(ZONE)
    monitors, answers = simulated_monitors(simulation), []
    top = settings(timezone=ZONE, scale=scale, **CENTRE._asdict())
    print(
        f"A new station with no model learns from {len(MONITORS)} public monitors, through the real daemon."
    )
    print(f"\n{'RMSE, µg/m³':12} {'raw':>6} {'published':>10}   calibration")
    with Testbed(folder, top, tables="[monitors]\n") as testbed:
        testbed.on("reading", lambda payload: answers.append(json.loads(payload)))
        for number, (moment, row) in enumerate(hours.iterrows(), 1):
            testbed.send_reading("new", moment, row.to_dict())
            if number % FETCH_EVERY == 0:
                for monitor in monitors:
                    testbed.send_monitor(published_by(monitor, moment))
                testbed.await_answers()
            if number % 24 == 0:
                day = pd.DataFrame(answers[-24:])
                truth = simulation.reference.pm25.iloc[number - 24 : number].to_numpy()
                errors = f"{rmse(truth, day.pm25_raw):6.1f} {rmse(truth, day.pm25):10.1f}"
                print(f"day {number // 24:<8} {errors}   {answers[-1]['model'] or 'none yet'}", flush=True)
    print()

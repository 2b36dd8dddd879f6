"""Runs a plan's trials side by side. Whatever befalls one job, the others go on."""

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from joblib import Parallel, delayed

from edgeaq.errors import UserError
from trainer.calibration.training import NothingLearned
from trainer.report import Chapter
from trainer.retraining.deployment import REJECTED, RUN, install, with_ending
from trainer.retraining.gathering import JobData, TooEarly, gather
from trainer.retraining.jobs import JobList, JobSection
from trainer.retraining.trial import DoubtfulData, Trial, challenge

log = logging.getLogger(__name__)

Result = Literal["replaced", "better", "kept", "held", "waiting", "skipped", "failed"]
EXPECTED: dict[type[Exception], Result] = {TooEarly: "waiting", DoubtfulData: "held", NothingLearned: "kept"}


@dataclass(frozen=True)
class Outcome:
    model: Path
    result: Result
    reason: str = ""
    trial: Trial | None = None
    contents: list[bytes] = field(default_factory=list)  # of a winner's files, until they are installed


def retrain(plan: JobList, workers: int, dry_run: bool = False, trust_data: bool = False) -> list[Outcome]:
    """Run every job and return its outcome.

    Workers only compute. This process reads the data, a few jobs ahead of them, and writes the files.
    """
    outcomes = [Outcome(model, "skipped", reason) for model, reason in plan.passed_over.items()]
    jobs, running = deque(plan.jobs), dict[Path, bytes | None]()  # each with the model to beat
    started = datetime.now(UTC).isoformat(timespec="microseconds")

    def gathered() -> Iterator[JobData]:
        while jobs:
            data = _gathered(jobs.popleft(), plan, trust_data)
            if isinstance(data, Outcome):
                outcomes.append(data)
            else:
                running[data.job.model] = data.deployed
                yield data

    while jobs:
        parallel = Parallel(workers, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")
        try:
            for outcome in parallel(delayed(run_trial)(data, started) for data in gathered()):
                beaten = running.pop(outcome.model)
                if outcome.result == "better" and not dry_run:
                    outcome = _installed(outcome, beaten)
                outcomes.append(replace(outcome, contents=[]))
                log.info("%s: %s", outcome.model, outcome.result)
        except Exception as error:  # a trial raises nothing, so a worker has died, as for want of memory
            lost = list(running) or [jobs.popleft().model for _ in range(len(jobs))]
            reason = f"a worker was lost ({type(error).__name__}): if memory ran out, use fewer workers"
            outcomes += [Outcome(model, "failed", reason) for model in lost]
            running.clear()
    return sorted(outcomes, key=lambda outcome: outcome.model)


def _gathered(job: JobSection, plan: JobList, trust_data: bool) -> JobData | Outcome:
    try:
        if (rejected := with_ending(job.model, REJECTED)).exists():
            return Outcome(job.model, "skipped", f"rolled back: delete {rejected.name} to resume")
        return gather(job, plan, trust_data)
    except Exception as error:
        return _mishap(job.model, error)


def run_trial(data: JobData, started: str) -> Outcome:
    """Try a challenger in the run that `started` then. A winner's outcome holds its files."""
    model = data.job.model
    try:
        result = challenge(data)
        trial = result.trial
        tally = f"better on {trial.days_won} of {trial.days} days"
        reason = tally if data.deployed else f"a first model, against the raw sensor; {tally}"
        reason += "".join(f"; without {name}, which {fault}" for name, fault in result.left_out.items())
        if not trial.is_won:
            return Outcome(model, "kept", reason, trial)
        story = (
            f"The retraining job tried this model on {trial.days} further days. Its {trial.measure} was "
            f"{trial.challenger:.3g}, against {trial.deployed:.3g} for what it replaced ({reason})."
        )
        chapters = [*result.report.sections, Chapter("Retraining", [story])]
        report = replace(result.report, sections=chapters, figures={**result.report.figures, RUN: started})
        contents = [report.html().encode(), report.json().encode(), result.content]
    except Exception as error:
        return _mishap(model, error)
    return Outcome(model, "better", reason, trial, contents)


def _installed(outcome: Outcome, beaten: bytes | None) -> Outcome:
    try:
        install(outcome.model, outcome.contents, beaten)
    except (UserError, OSError) as error:
        return replace(outcome, result="failed", reason=str(error))
    return replace(outcome, result="replaced")


def _mishap(model: Path, error: Exception) -> Outcome:
    result = EXPECTED.get(type(error), "failed")
    return Outcome(model, result, str(error) if isinstance(error, UserError | OSError) else repr(error))

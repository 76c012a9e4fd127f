"""A tuning's jobs that have no measurement yet, and which of them may be killing workers."""

from collections import Counter, deque
from collections.abc import Iterable

from farm.model.job import Job
from farm.model.measurement import Measurement, Status, failure

SUSPECT_AFTER = 2
"""A job that was in this many dead workers' hands is sent by itself from then on."""
LONE_TRIES = 3


class Backlog:
    def __init__(self) -> None:
        self._unanswered: dict[str, Job] = {}
        self._unsent: deque[str] = deque()
        self._suspects: deque[str] = deque()
        self._deaths = Counter[str]()

    def __len__(self) -> int:
        return len(self._unanswered)

    @property
    def unsent(self) -> int:
        return len(self._unsent)

    def add(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            if job.configuration not in self._unanswered:
                self._unanswered[job.configuration] = job
                self._unsent.append(job.configuration)

    def answer(self, configuration: str) -> bool:
        """Whether this is the job's first measurement."""
        self._deaths.pop(configuration, None)
        return self._unanswered.pop(configuration, None) is not None

    def take(self, most: int) -> list[Job]:
        return self._take(self._unsent, most)

    def take_suspect(self) -> list[Job]:
        """For when there is nothing else, so that workers dying of another cause do not keep meeting one job."""
        return self._take(self._suspects, 1)

    def put_back(self, jobs: Iterable[Job], *, after_death: bool) -> list[Measurement]:
        """Those still unanswered go out again, but for the ones given up, whose measurements are returned."""
        ordinary, given_up = [], []
        for configuration in (job.configuration for job in jobs if job.configuration in self._unanswered):
            self._deaths[configuration] += after_death
            if (deaths := self._deaths[configuration]) < SUSPECT_AFTER:
                ordinary.append(configuration)
            elif deaths < SUSPECT_AFTER + LONE_TRIES:
                self._suspects.append(configuration)
            else:
                message = f"given up: {deaths} workers died with it, the last {LONE_TRIES} running nothing else"
                given_up.append(failure(configuration, Status.CRASHED, message))
        self._unsent.extendleft(reversed(ordinary))
        return given_up

    def _take(self, line: deque[str], most: int) -> list[Job]:
        jobs: list[Job] = []
        while line and len(jobs) < most:
            if job := self._unanswered.get(line.popleft()):
                jobs.append(job)
        return jobs

"""Taking background jobs in this process."""

from scanbase.background import running
from tests.support.servers import eventually


def done(job):
    """A worker may have got to it first."""

    def has_ended():
        claimed = running.claim()
        if claimed:
            running.Turn(claimed).take()
        job.refresh_from_db()
        return not job.is_unfinished

    eventually(has_ended)
    return job

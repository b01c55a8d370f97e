"""Which workers a verb gets."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sweep.search.workers.local import local_pool
from sweep.search.workers.pool import Pool


@contextmanager
def workers(
    store: str | Path | None,
    jobs: int | None,
    most_trials: int | None,
    device: str,
    cluster: str | None,
    version: str,
) -> Iterator[Pool]:
    """`version` is that of sweep, which a cluster must have too."""
    pool: Pool
    if cluster is None:
        pool = local_pool(jobs, most_trials, device)
    else:
        from sweep.search.workers.cluster import ClusterPool

        pool = ClusterPool(cluster, jobs, device, version)
    with closing(pool):
        if cluster or device == "cuda":  # these may be unfit, which is better known at once
            pool.wait_for_worker()
        yield pool

"""Which workers a verb gets."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sweep.search.workers.local import local_pool, usable_cores
from sweep.search.workers.pool import Pool
from sweep.tracking.scratch import is_scratch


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
    # Those who ask for a scratch store sweep many times over, as in cross-validation.
    is_one_at_a_time = jobs == 1 or most_trials == 1
    if is_scratch(store) and is_one_at_a_time and device == "cpu" and cluster is None:
        from sweep.search.workers.in_process import in_process_pool

        with in_process_pool(jobs or usable_cores()) as own:
            if own:
                yield own
                return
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

"""The paper's Theorem 5: batching makes any learner stable."""

from functools import partial

from regretlab.algorithms.batched import Batched
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.families.batched import batch_size, regret_of_full_batches

_printed = partial(Bound, source="printed", origin="Theorem 5", learners=(Batched,))

# fmt: off
BOUNDS = (
    _printed("theorem-5", "regret", lambda f: regret_of_full_batches(f) + f.L * f.D * batch_size(f),
             anytime=False, hindsight=True, statement="B × the inner learner's regret + LDB", corrected="batch-regret"),
    _printed("theorem-5-stability", "stability", lambda f: f.D * f.T / batch_size(f),
             statement="DT/B", corrected="batch-stability"),
)
# fmt: on

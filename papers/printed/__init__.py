"""The bounds of the paper and the post, as printed: with their constants, R as given and the delta that was asked.

Each carries the hypotheses that its text states for it, in the theorem or in its proof. Most share the paper's
standing ones: convex losses, and a regularizer of modulus 1.
"""

from regretlab.papers.printed import approximate, batching, leaders, mirror, post, rda, stability

#: In the order of a report's rows.
PRINTED = (
    *stability.BOUNDS,
    *leaders.BOUNDS,
    *rda.BOUNDS,
    *mirror.BOUNDS,
    *approximate.BOUNDS,
    *batching.BOUNDS,
    *post.BOUNDS,
)

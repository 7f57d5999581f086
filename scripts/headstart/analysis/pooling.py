"""The variances of many paired differences, each estimated with the help of the others.

Three seeds say little of one difference's variance, and much of a table's. So each variance is
pulled towards the others, as in Smyth's moderated t test (2004), but only as far as they agree.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

Floats = NDArray[np.float64]
PRIOR_FREEDOMS = 2 ** np.arange(-2, 7.1, 0.25)
# The weakest pull is taken whose log likelihood is this near the best. Variances often agree by
# chance, and the likeliest pull then gives a noisy method the interval of the quiet ones.
SLACK = 1.5
TINY = 1e-12
ENOUGH_DRAWS = 10  # for a variance to stand alone: pooling would then add more bias than it saves


class Pooled(NamedTuple):
    variances: Floats
    freedom: float  # the degrees of freedom of each


def _moderated(variances: Floats, freedom: float) -> Pooled:
    """Each of `variances` has so many degrees of freedom, and is drawn from a common prior."""
    if variances.size == 1:
        return Pooled(np.maximum(variances, TINY), freedom)
    # Counts of right answers can tie, and a variance of 0 would rule every prior out.
    sums = freedom * np.maximum(variances.ravel(), max(TINY, np.median(variances) / 100))
    prior = PRIOR_FREEDOMS[:, None]
    both, scale = prior + freedom, np.full_like(prior, np.median(sums) / freedom)
    for _ in range(12):
        scale = 1 / (both / (prior * scale + sums)).mean(1, keepdims=True)
    likelihoods = (
        gammaln(both / 2)
        - gammaln(prior / 2)
        + prior / 2 * np.log(prior * scale)
        - both / 2 * np.log(prior * scale + sums)
    ).sum(1)
    chosen = np.argmax(likelihoods >= likelihoods.max() - SLACK)
    borrowed = 1 / (1 / PRIOR_FREEDOMS[chosen] + 1 / (freedom * (variances.size - 1)))
    pulled = (prior * scale + sums)[chosen] / both[chosen]
    return Pooled(pulled.reshape(variances.shape), freedom + borrowed)


def _by_task_and_arm(variances: Floats, freedom: float) -> Pooled:
    """Pulls each variance towards its task's level times its arm's."""
    tasks, arms = variances.shape
    if 1 in (tasks, arms):
        return _moderated(variances, freedom)
    of_arms = Pooled(np.ones(arms), 0)
    for _ in range(3):
        of_tasks = _moderated((variances / of_arms.variances).mean(1), freedom * (arms - 1))
        of_arms = _moderated((variances.T / of_tasks.variances).mean(1), freedom * tasks)
    expected = np.outer(of_tasks.variances, of_arms.variances)
    counted_twice = 1 / (freedom * tasks * (arms - 1))  # the table's overall level
    shared = 1 / (1 / of_tasks.freedom + 1 / of_arms.freedom - counted_twice)
    rest = _moderated(variances / expected, freedom)
    return Pooled(expected * rest.variances, min(rest.freedom, max(freedom, shared)))


def _by_arm(differences: Floats) -> Floats:
    """Returns each task's variance of the baseline, and then of each rival.

    What the rivals' differences have in common is the baseline's. Quiet rivals show it best.
    """
    of_rivals = differences.var(2, ddof=1) + TINY
    for _ in range(2):
        noise = (of_rivals / np.median(of_rivals, 1, keepdims=True)).mean(0)
        weights = 1 / (noise + np.median(noise))
        weights /= weights.sum()
        common = np.einsum("r,trd->td", weights, differences)[:, None]
        of_rivals = (differences - common).var(2, ddof=1) / (1 - weights) + TINY
    return np.hstack([common.var(2, ddof=1), of_rivals])


def pooled(differences: Floats) -> tuple[Pooled, float]:
    """Takes the differences from a baseline by task, rival and draw, such as the seed.

    Returns their variances by task and rival, and the share of these that is the baseline's.
    """
    (_, rivals, draws), alone = differences.shape, differences.var(2, ddof=1)
    if draws >= ENOUGH_DRAWS:
        return Pooled(alone, draws - 1), 0.0
    if rivals < 3:  # which cannot show what is the baseline's
        return _by_task_and_arm(alone, draws - 1), 0.0
    arms, freedom = _by_task_and_arm(_by_arm(differences), draws - 1)
    variances = arms[:, :1] + arms[:, 1:]
    return Pooled(variances, freedom), float((arms[:, :1] / variances).mean())

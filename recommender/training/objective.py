"""Our own ranking losses, as the gradient and hessian of each example."""

import numpy as np

from recommender.kernels import Array, kernel
from schemas.lists import LIST_LENGTH


@kernel
def softmax_gradients(scores: Array, gains: Array, sizes: Array) -> tuple[Array, Array]:
    """Cross-entropy of a choice within each group. Its scores are log chances, so two heads can be mixed."""
    gradient, hessian = np.empty(len(scores), np.float32), np.empty(len(scores), np.float32)
    start = 0
    for size in sizes:
        top, total, gain = scores[start : start + size].max(), 0.0, 0.0
        for at in range(start, start + size):
            gradient[at] = np.exp(np.float32(scores[at] - top))
            total, gain = total + gradient[at], gain + gains[at]
        for at in range(start, start + size):
            chance = gradient[at] / total
            gradient[at], hessian[at] = gain * chance - gains[at], gain * chance * (1 - chance)
        start += size
    return gradient, hessian


@kernel
def published_gradients(scores: Array, gains: Array, sizes: Array) -> tuple[Array, Array]:
    """The LambdaMART of RecSys-Coveo: NDCG@20, with the pairs of a group sharing one unit of weight."""
    gradient, hessian = np.zeros(len(scores)), np.zeros(len(scores))
    discounts = 1 / np.log2(2 + np.arange(LIST_LENGTH))
    start = 0
    for size in sizes:
        end = start + size
        discount = np.zeros(size)
        for rank, at in enumerate(np.argsort(-scores[start:end], kind="mergesort")[:LIST_LENGTH]):
            discount[at] = discounts[rank]
        positives = np.count_nonzero(gains[start:end])
        scale = discounts[:positives].sum() * positives * (size - positives)
        for good in range(start, end):
            if gains[good]:
                for bad in range(start, end):
                    if not gains[bad]:
                        weight = abs(discount[good - start] - discount[bad - start]) / scale
                        wrong = 1 / (1 + np.exp(scores[good] - scores[bad]))
                        gradient[good] -= weight * wrong
                        gradient[bad] += weight * wrong
                        hessian[good] += weight * wrong * (1 - wrong)
                        hessian[bad] += weight * wrong * (1 - wrong)
        start = end
    return gradient, hessian

"""The LambdaMART gradients of RecSys-Coveo: NDCG@20, with each group's pairs sharing one unit of weight."""

import numpy as np

from recommender.kernels import Array, kernel
from schemas.lists import LIST_LENGTH


@kernel
def published_gradients(scores: Array, labels: Array, sizes: Array) -> tuple[Array, Array]:
    gradient, hessian = np.zeros(len(scores)), np.zeros(len(scores))
    discounts = 1 / np.log2(2 + np.arange(LIST_LENGTH))
    start = 0
    for size in sizes:
        end = start + size
        discount = np.zeros(size)
        for rank, at in enumerate(np.argsort(-scores[start:end], kind="mergesort")[:LIST_LENGTH]):
            discount[at] = discounts[rank]
        positives = np.count_nonzero(labels[start:end])
        scale = discounts[:positives].sum() * positives * (size - positives)
        for good in range(start, end):
            if labels[good]:
                for bad in range(start, end):
                    if not labels[bad]:
                        weight = abs(discount[good - start] - discount[bad - start]) / scale
                        wrong = 1 / (1 + np.exp(scores[good] - scores[bad]))
                        gradient[good] -= weight * wrong
                        gradient[bad] += weight * wrong
                        hessian[good] += weight * wrong * (1 - wrong)
                        hessian[bad] += weight * wrong * (1 - wrong)
        start = end
    return gradient, hessian

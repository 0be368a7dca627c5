"""Products and queries as weighted words. It needs no language: only Unicode's idea of a letter."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from math import log

import numpy as np

from recommender.index.parts import Part, Vocabulary, finish, grown
from recommender.index.table import Bags, edges_of
from recommender.kernels import Array
from schemas.products import Product

MAX_WORDS = 48
PRODUCTS_PER_WORD = 150
STEM = 4

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: where a space does not end every word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Indic vowel signs are not letters to `re`, but they are inside words.
_WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")


def words_of(text: str) -> list[str]:
    """Each word with its stem, or its characters and their pairs in scripts without spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return [form for word in _WORD.findall(text.casefold()) for form in _forms(word)]


@lru_cache(maxsize=100_000)
def _forms(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED(word):
        return (*word, *(word[at : at + 2] for at in range(len(word) - 1)))
    singular = word.removesuffix("s") if len(word) > 3 else word
    return (singular, word[:STEM] + "-") if len(singular) >= STEM and word.isalpha() else (singular,)


def _describe(product: Product) -> list[str]:
    words = words_of(f"{product.title or ''} {product.brand or ''} {product.category or ''}")
    if product.category:
        # In a large category, these lead to the products of the same brand or price.
        words = [f"{product.category}\n{product.brand}", *words]
        if product.price:
            words = [f"{product.category}\n{round(log(product.price) * 3)}", *words]
    return list(dict.fromkeys(words))[:MAX_WORDS]


class Words(Part):
    """A product is the unit vector of its words' inverse frequencies."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()
        self.bags = Bags(MAX_WORDS, PRODUCTS_PER_WORD)
        self.frequency = np.zeros(1, np.int64)
        """How many products have each word. Word 0 is the unknown one, and counts the products."""

    def put(self, ids: Array, products: Sequence[Product]) -> Array:
        """Describe these products anew, and return their edges to their words."""
        described = [_describe(product) for product in products]
        words = self.vocabulary.add_all(chain.from_iterable(described))
        owners = np.arange(len(ids)).repeat([len(each) for each in described])
        old = self.bags.members.edges(ids)
        self.frequency = grown(self.frequency, len(self.vocabulary))
        np.add.at(self.frequency, old["column"], -1)
        np.add.at(self.frequency, words, 1)
        self.frequency[0] += sum(map(bool, described)) - len(np.unique(old["row"]))
        weights = self._rarity(words)
        edges = edges_of(ids[owners], words, weights / np.sqrt(np.bincount(owners, weights**2))[owners])
        finish(self.bags.replacing(ids, edges))
        return edges

    def query(self, text: str) -> tuple[Array, Array]:
        """The known words of a query, and their weights as a unit vector."""
        known: Iterable[int] = filter(None, map(self.vocabulary.ids.get, dict.fromkeys(words_of(text))))
        words = np.fromiter(known, np.int32)[:MAX_WORDS]
        weights = self._rarity(words)
        return words, (weights / np.linalg.norm(weights)).astype(np.float32)

    def _rarity(self, words: Array) -> Array:
        rarity: Array = np.log1p(self.frequency[0] / self.frequency[words].clip(1))
        return rarity

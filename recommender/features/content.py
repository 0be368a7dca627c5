"""Exact cosines between the candidate and the session: by words, by supplied vectors, and to the search."""

import numpy as np

from recommender.kernels import Array, kernel, prefetch
from recommender.ranking.fusion import Candidates
from recommender.scored import id_of, score_of
from recommender.sources.spread import scratch
from recommender.sources.text import session_words
from recommender.sources.vector import direction, dot

SPACES = ("description", "image")
_EACH = ("to_interest", "to_latest", "has_vector", "session_has_vector")
NAMES = [
    "words_to_interest",
    "words_to_latest",
    "search_cosine",
    *(f"{s}_{name}" for s in SPACES for name in _EACH),
]


def fill(candidates: Candidates, out: Array) -> None:
    visits, shelf = candidates.visits, candidates.visits.index.shelf
    rows = (candidates.offsets, candidates.rows)
    if words := shelf.words.bags.members:
        _by_words(
            *rows, *session_words(visits), *visits.latest, words.heads, words.entries, scratch.sums, out
        )
    for at, name in enumerate(SPACES):
        if space := shelf.spaces[name]:
            vectors, own = (space.vectors, space.cluster), out[3 + 4 * at : 7 + 4 * at]
            _by_space(*rows, *visits.interest, *visits.latest, *vectors, own)
            if name == "description" and any(visits.searches):
                _by_vector(*rows, visits.query_vectors, *vectors, out[2])


@kernel
def _by_space(
    offsets: Array,
    rows: Array,
    interest_offsets: Array,
    interest: Array,
    latest_offsets: Array,
    latest: Array,
    vectors: Array,
    cluster: Array,
    out: Array,
) -> None:
    wanted = direction(interest_offsets, interest, vectors, True)[0]
    has_vector = [dot(wanted, session, wanted, session) > 0 for session in range(len(wanted))]
    for at, row in enumerate(rows):
        prefetch(vectors, row["product"], 1)
        out[2, at], out[3, at] = cluster[row["product"]] > 0, has_vector[row["session"]]
    _by_vector(offsets, rows, wanted, vectors, cluster, out[0])
    _by_vector(offsets, rows, direction(latest_offsets, latest, vectors, False)[0], vectors, cluster, out[1])


@kernel
def _by_vector(
    offsets: Array, rows: Array, wanted: Array, vectors: Array, cluster: Array, out: Array
) -> None:
    for session in range(len(wanted)):
        if dot(wanted, session, wanted, session) > 0:
            for at in range(offsets[session], offsets[session + 1]):
                if cluster[rows[at]["product"]]:
                    out[at] = dot(vectors, rows[at]["product"], wanted, session)


@kernel
def _by_words(
    offsets: Array,
    rows: Array,
    word_offsets: Array,
    words: Array,
    latest_offsets: Array,
    latest: Array,
    heads: Array,
    entries: Array,
    weights: Array,
    out: Array,
) -> None:
    for session in range(len(offsets) - 1):
        wanted = words[word_offsets[session] : word_offsets[session + 1]]
        if not len(wanted):
            continue
        last = heads[
            id_of(latest[latest_offsets[session]])
            if id_of(latest[latest_offsets[session]]) < len(heads)
            else 0
        ]
        for at in range(offsets[session], offsets[session + 1]):
            head = heads[rows[at]["product"] if rows[at]["product"] < len(heads) else 0]
            prefetch(entries, head["start"], head["size"])
        for word in wanted:
            weights[id_of(word), 0] = score_of(word)
        for entry in entries[last["start"] : last["start"] + last["size"]]:
            weights[entry["column"], 1] = entry["weight"]
        for at in range(offsets[session], offsets[session + 1]):
            head = heads[rows[at]["product"] if rows[at]["product"] < len(heads) else 0]
            to_interest = to_latest = np.float32(0)
            for place in range(np.uint64(head["start"]), np.uint64(head["start"] + head["size"])):
                to_interest += entries[place]["weight"] * weights[entries[place]["column"], 0]
                to_latest += entries[place]["weight"] * weights[entries[place]["column"], 1]
            if head["size"]:
                out[0, at], out[1, at] = to_interest, to_latest if last["size"] else np.nan
        for word in wanted:
            weights[id_of(word), 0] = 0
        for entry in entries[last["start"] : last["start"] + last["size"]]:
            weights[entry["column"], 1] = 0

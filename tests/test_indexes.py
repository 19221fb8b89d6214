import warnings
import zlib
from datetime import UTC, datetime, timedelta

import faiss
import numpy as np
import pytest

from memlab import Config, Memory
from memlab.errors import InputError
from memlab.indexes.vectors import IgnoredKnobWarning, VectorIndex
from memlab.models.embedders import Embedding

KINDS = ["flat", "ivf", "ivf-pq", "hnsw", "hnsw-pq"]
DIMENSION = 16
ENOUGH = 10_000  # To train PQ.
START = datetime(2024, 1, 1, tzinfo=UTC)


def config_for(kind, **knobs):
    quick = {"M": 12, "ef_construction": 32} if "hnsw" in kind else {}
    return Config().replace(
        quick | ({"pq_size": 4, "pq_refine": 10} if "pq" in kind else {}) | knobs, index=kind
    )


def unit_vectors(count, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(count, DIMENSION)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def recall_of(index, vectors, config, eligible=None):
    shares = []
    for query in unit_vectors(30, seed=1):
        cosines = vectors @ query if eligible is None else np.where(eligible, vectors @ query, -2)
        shares.append(np.isin(np.argsort(-cosines)[:10], index.search(query, 10, config, eligible)).mean())
    return np.mean(shares)


class HashEmbedder:
    """Equal texts have equal vectors, and other texts unrelated ones."""

    name = "hash"

    def embed_query(self, text):
        (vector,) = unit_vectors(1, zlib.crc32(text.split(": ")[-1].encode()))
        return Embedding(vector, np.zeros((1, DIMENSION // 8), np.uint8), [(0, len(text))])

    def embed_passages(self, texts):
        return list(map(self.embed_query, texts))


def dense_only(kind):
    weights = dict.fromkeys(Config().weights, 0) | {"dense": 1}
    return config_for(kind, weights=weights, keyword_candidates=0, neighbours=0, consolidate_rounds=0)


def notes(count, word="note"):
    return [{"id": f"t{n}", "text": f"{word} {n}", "at": START + timedelta(hours=n)} for n in range(count)]


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """FAISS's threads spin while they wait, which slows small jobs on a busy machine."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    yield
    faiss.omp_set_num_threads(threads)


@pytest.fixture(scope="module", params=KINDS)
def built(request):
    """An index that took its last vectors after training."""
    index, vectors, config = VectorIndex(), unit_vectors(ENOUGH + 200), config_for(request.param)
    index.sync(vectors[:ENOUGH], config)
    index.sync(vectors, config)
    return index, vectors, config


@pytest.fixture(scope="module")
def large():
    with Memory(config=dense_only("flat"), embedder=HashEmbedder()) as memory:
        memory.add_many(notes(ENOUGH + len(KINDS)))
        memory.add_many(notes(3, "secret"), scope="other")
        yield memory


def test_index_finds_nearly_what_exact_search_does(built):
    index, vectors, config = built
    assert index.kind == config.index
    assert recall_of(index, vectors, config) >= (1 if config.index == "flat" else 0.9)


def test_vectors_added_after_training_are_found(built):
    index, vectors, config = built
    assert all(row in index.search(vectors[row], 10, config) for row in range(ENOUGH, len(vectors), 10))


@pytest.mark.parametrize("every", [2, 15, 500])
def test_filter_gives_the_nearest_allowed_rows_however_few_they_are(built, every):
    index, vectors, config = built
    eligible = np.arange(len(vectors)) % every == 0
    assert eligible[index.search(vectors[1], 10, config, eligible)].all()
    assert recall_of(index, vectors, config, eligible) >= 0.9


def test_filter_that_allows_nothing_finds_nothing(built):
    index, vectors, config = built
    assert not len(index.search(vectors[0], 10, config, np.zeros(len(vectors), bool)))


@pytest.mark.parametrize(("kind", "knob"), [("ivf", "nprobe"), ("hnsw", "ef_search")])
def test_wider_search_finds_more(kind, knob):
    index, vectors = VectorIndex(), unit_vectors(2000)
    index.sync(vectors, config_for(kind))
    narrow, wide = (recall_of(index, vectors, config_for(kind, **{knob: width})) for width in (1, 500))
    assert narrow < 0.9 and wide > 0.99


def test_pq_is_smaller_than_the_vectors():
    index, vectors = VectorIndex(), unit_vectors(ENOUGH)
    index.sync(vectors, config_for("ivf-pq", pq_size=2))
    assert index.nbytes < vectors.nbytes / 3


@pytest.mark.parametrize(("kind", "size"), [("ivf", 700), ("ivf-pq", ENOUGH)])
def test_grown_index_is_retrained_as_if_built_anew(kind, size):
    vectors, config = unit_vectors(int(size * 1.2)), config_for(kind, retrain_growth=1.2)
    grown, fresh = VectorIndex(), VectorIndex()
    grown.sync(vectors[:size], config)
    grown.sync(vectors, config)
    fresh.sync(vectors, config)
    assert grown.nbytes == fresh.nbytes
    for query in unit_vectors(10, seed=1):
        assert set(grown.search(query, 10, config)) == set(fresh.search(query, 10, config))


@pytest.mark.filterwarnings("ignore::memlab.indexes.vectors.IgnoredKnobWarning")
@pytest.mark.parametrize(
    ("asked", "used"),
    [
        ("ivf", ["flat", "flat", "ivf"]),
        ("ivf-pq", ["flat", "flat", "ivf"]),
        ("hnsw-pq", ["hnsw", "hnsw", "hnsw"]),
        ("auto", ["flat", "flat", "ivf"]),
    ],
)
def test_too_little_to_train_on_falls_back_until_there_is_enough(asked, used):
    index, vectors, config = VectorIndex(), unit_vectors(800), config_for(asked, auto_index_size=800)
    for size, kind in zip((1, 50, 800), used, strict=True):
        index.sync(vectors[:size], config)
        found = index.search(vectors[size - 1], 10, config)
        assert (index.kind, found[0], len(found)) == (kind, size - 1, min(size, 10))


@pytest.mark.parametrize(
    ("kind", "knob"), [("flat", "nprobe"), ("ivf", "ef_search"), ("hnsw", "nlist"), ("hnsw", "pq_size")]
)
def test_ignored_knob_is_reported_once(kind, knob):
    index, vectors, config = VectorIndex(), unit_vectors(700), config_for(kind, **{knob: 4})
    with pytest.warns(IgnoredKnobWarning, match=f"the {kind} index ignores {knob}") as caught:
        index.sync(vectors, config)
        index.sync(vectors, config)
    assert len(caught) == 1


def test_knob_in_use_is_not_reported():
    with warnings.catch_warnings(record=True, action="always") as caught:
        VectorIndex().sync(unit_vectors(700), config_for("ivf", nprobe=4))
    assert not caught


def test_pq_size_must_divide_the_dimension():
    with pytest.raises(InputError, match=r"pq_size must divide .* 16 dimensions"):
        VectorIndex().sync(unit_vectors(ENOUGH), config_for("ivf-pq", pq_size=5))


@pytest.mark.parametrize("damage", ["none", "cut", "other vectors"])
def test_snapshot_is_used_only_if_whole_and_of_the_same_vectors(tmp_path, damage):
    path, vectors, config = tmp_path / "index", unit_vectors(700), config_for("ivf")
    saved = VectorIndex(path)
    saved.sync(vectors, config)
    saved.save()
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-100])
    vectors = unit_vectors(700, seed=2) if damage == "other vectors" else vectors
    reopened = VectorIndex(path)
    reopened.sync(vectors, config)
    assert reopened.unsaved == (0 if damage == "none" else 700)
    assert recall_of(reopened, vectors, config) > 0.99


@pytest.mark.parametrize("kind", KINDS)
def test_memory_forgets_and_keeps_scopes_apart(large, kind):
    large.configure(dense_only(kind))
    gone = KINDS.index(kind)
    (hit,) = large.search(f"note {gone}", k=1)
    assert (hit.id, hit.index, large.stats()["index"]) == (f"t{gone}", kind, kind)

    large.forget([f"t{gone}"])
    assert f"t{gone}" not in [hit.id for hit in large.search(f"note {gone}", k=50)]
    assert large.search("note 9000", k=1)[0].text == "note 9000"
    assert all(hit.text.startswith("note") for hit in large.search("secret 1", k=50))
    with warnings.catch_warnings(action="ignore", category=IgnoredKnobWarning):
        assert {hit.text for hit in large.search("note 1", scope="other")} == {
            f"secret {n}" for n in range(3)
        }

"""Embedders as sentence-transformers saves them, and the cache of their output."""

import sqlite3
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from memory_fakes import WordEmbedder

from memlab import Config, Memory
from memlab.config import DEFAULT_EMBEDDER
from memlab.models.embedders import load_embedder
from memlab.models.embedding_cache import CachedEmbedder

TEXTS = ["The tram was late again.", "Our puppy chewed the sofa. It is ruined.", ""]


@pytest.fixture(scope="module")
def library():
    return pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="module")
def small_model(library):
    return library.SentenceTransformer(DEFAULT_EMBEDDER, prompts={"query": "Find the passage on: "})


def test_a_saved_query_prompt_goes_before_queries_alone(small_model, tmp_path):
    small_model.save(str(tmp_path), create_model_card=False)
    embedder = load_embedder(Config(embedder=str(tmp_path)))
    query, (passage,) = embedder.embed_query("late trams"), embedder.embed_passages(["late trams"])
    assert query.vector == pytest.approx(small_model.encode_query("late trams"), abs=1e-5)
    assert passage.vector == pytest.approx(small_model.encode("late trams"), abs=1e-5)
    assert query.vector @ passage.vector < 0.99 and query.spans[0] == (0, 4)


def test_a_static_model_drives_a_memory(library, small_model, tmp_path):
    table = small_model[0].auto_model.get_input_embeddings().weight.detach()
    static = library.models.StaticEmbedding(small_model.tokenizer, embedding_weights=table)
    library.SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    with Memory(config=Config(embedder=str(tmp_path))) as memory:
        memory.add_many({"text": text, "session": text} for text in TEXTS)
        assert memory.search("dog couch")[0].text == TEXTS[1]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The file of a cache that holds the first text."""
    monkeypatch.setenv("MEMLAB_CACHE", str(tmp_path))
    CachedEmbedder(WordEmbedder()).embed_passages(TEXTS[:1])
    (path,) = tmp_path.rglob("*.sqlite")
    return path


def embedded_anew():
    """The texts that a cached embedder does not find in its cache. Its vectors must be right either way."""
    embedder = WordEmbedder()
    expected = [embedding.vector for embedding in embedder.embed_passages(TEXTS)]
    with patch.object(embedder, "embed_passages", wraps=embedder.embed_passages) as embed:
        found = CachedEmbedder(embedder).embed_passages(TEXTS)
    assert np.array_equal([embedding.vector for embedding in found], expected)
    return [text for call in embed.call_args_list for text in call.args[0] if text in TEXTS]


@pytest.mark.parametrize("size", [0, 50, 5000])
def test_a_truncated_cache_is_rebuilt(cache, size):
    cache.write_bytes(cache.read_bytes()[:size])
    assert (embedded_anew(), embedded_anew()) == (TEXTS, [])


def test_a_read_only_cache_is_read_and_left_alone(cache, monkeypatch):
    # Root may write to any file, so SQLite is told to refuse.
    before, connect = cache.read_bytes(), partial(sqlite3.connect, f"{cache.as_uri()}?mode=ro", uri=True)
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: connect(**options))
    assert embedded_anew() == TEXTS[1:] and cache.read_bytes() == before

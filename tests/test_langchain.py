import asyncio
from datetime import UTC, datetime

import pytest
from langchain_core.prompts import PromptTemplate

from memlab.langchain import MemlabRetriever

NOW = datetime(2024, 5, 2, tzinfo=UTC)


@pytest.fixture
def retriever(memory):
    memory.add("My cat is called {Miso}.", at="2024-05-01T09:00+02:00", id="cat", scope="ana")
    memory.add("The train was late.", at="2024-05-01T10:00+02:00", id="train", scope="ana")
    memory.add("My cat is called Tom.", id="other", scope="bob")
    return MemlabRetriever(memory=memory, scope="ana", now=NOW)


def test_documents_are_the_scopes_hits(retriever, memory):
    documents = retriever.invoke("What is my cat called?")
    hits = memory.search("What is my cat called?", now=NOW, scope="ana")
    assert [one.id for one in documents] == ["cat", "train"]
    assert [one.metadata["score"] for one in documents] == [hit.score for hit in hits]
    assert documents[0].metadata["at"] == "2024-05-01T09:00:00+02:00"


def test_it_works_in_a_chain_in_batches_and_asynchronously(retriever):
    chain = (
        retriever | (lambda found: {"best": found[0].page_content}) | PromptTemplate.from_template("{best}")
    )
    assert [one.text for one in chain.batch(["my cat", "the train"])] == [
        *("My cat is called {Miso}.", "The train was late.")
    ]
    assert asyncio.run(retriever.ainvoke("the train"))[0].id == "train"


def test_a_misspelt_scope_is_refused(memory):
    with pytest.raises(ValueError, match="scop"):
        MemlabRetriever(memory=memory, scop="ana")

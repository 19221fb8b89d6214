"""A LangChain retriever over a `Memory`."""

from datetime import datetime

from memlab.errors import needs_extra
from memlab.memory import Memory

with needs_extra("langchain"):
    from langchain_core.callbacks import CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever


class MemlabRetriever(BaseRetriever):
    """`Memory.search` as documents, one a turn. Time words count from `now`, or else from the clock."""

    memory: Memory
    k: int = 10
    scope: str = "default"
    now: datetime | None = None

    # LangChain ignores unknown arguments, and a misspelt `scope` would search another user's memory.
    model_config = {"extra": "forbid"}  # noqa: RUF012

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        return [
            Document(
                hit.text,
                id=hit.id,
                metadata={name: getattr(hit, name) for name in ("role", "speaker", "session", "score")}
                | {"at": hit.at.isoformat()},
            )
            for hit in self.memory.search(query, self.k, self.now, self.scope)
        ]

"""Which embedder and config made a file. Vectors from two models must never meet in one."""

import numpy as np
import tomli_w

from memlab.config import Config
from memlab.errors import StorageError
from memlab.knobs import CUSTOM_SIGNAL
from memlab.models.embedders import Embedder, Embedding
from memlab.storage.store import Store

_PROBE = "A sentence by which to recognise the model that embedded this memory."
_SAME_MODEL_COSINE = 0.97  # One int8 model on two processors agrees far better; two models, far worse.


class Origin:
    def __init__(self, store: Store, embedder: Embedder, config: Config) -> None:
        self._store, self._embedder, self._config = store, embedder, config
        self._probe: Embedding | None = None

    def record(self) -> None:
        self._store.set_meta("embedder", self._embedder.name)
        self._store.set_meta("probe", self._probe_vector().round(4).tolist())
        self._store.set_meta("config", tomli_w.dumps(_lasting_knobs(self._config)))

    def is_other_embedder(self, *, by_output: bool) -> bool:
        """Whether the stored vectors are another model's. Judging by output catches a folder that changed."""
        name = self._store.meta("embedder")
        if name is None or not self._store.has_turns():
            return False
        if name != self._embedder.name or not by_output:
            return name != self._embedder.name
        stored, own = np.array(self._store.meta("probe")), self._probe_vector()
        return stored.shape != own.shape or stored @ own < _SAME_MODEL_COSINE

    def check_embedder(self, *, by_output: bool) -> None:
        if self.is_other_embedder(by_output=by_output):
            raise StorageError(
                f"{self._store.path} was embedded by {self._store.meta('embedder')}, and "
                f"{self._embedder.name} is another model; open it with config=None to use its own, "
                "or with reembed=True to switch"
            )

    def _probe_vector(self) -> np.ndarray:
        self._probe = self._probe or self._embedder.embed_query(_PROBE)
        return self._probe.vector.astype(float)


def _lasting_knobs(config: Config) -> dict[str, object]:
    """The ingest knobs and the user's own choices: the rest follow the defaults of whichever memlab reads it.

    A custom signal's weight is left out, since its function is not in the file.
    """
    defaults = Config().knobs()
    return config.stage("ingest") | {
        name: value
        for name, value in config.knobs().items()
        if value != defaults.get(name) and not name.startswith(f"weights.{CUSTOM_SIGNAL}")
    }

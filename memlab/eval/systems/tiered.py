"""memlab's own memory, through its public API."""

from memlab.config import Config
from memlab.eval.datasets.dataset import Moment
from memlab.eval.replay import advance, open_memory
from memlab.eval.systems.source import Conditions, Excerpt, Source


class Tiered(Source):
    fills_budget = True

    def __init__(self, config: Config, conditions: Conditions) -> None:
        super().__init__(config, conditions)
        self._memory = open_memory(config, conditions.cache, conditions.signals, conditions.count_tokens)

    def advance(self, moment: Moment) -> None:
        advance(self._memory, moment)

    def prepare(self, config: Config) -> None:
        # A reader's prompt states the date for every system, so this one must not state it a second time.
        self._memory.configure(config, show_today=config.show_today and not self.conditions.reader)
        self._memory.search("warm up")

    def context(self, moment: Moment, config: Config, budget: int) -> Excerpt:
        context = self._memory.recall(moment.question.text, moment.session, budget, moment.now)
        return Excerpt(
            context.text,
            recalled=bool({*context.turn_ids, *context.cited_ids} - {turn.id for turn in context.working}),
            cited_ids=context.cited_ids,
            support=context.support,
            gated=config.gate and not context.supported,
            index=context.index,
        )

    def ranking(self, moment: Moment, config: Config, k: int) -> list[str]:
        hits = self._memory.search(moment.question.text, k, moment.now, session=moment.session)
        return [hit.id for hit in hits]

    def close(self) -> None:
        self._memory.close()

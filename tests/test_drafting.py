import json
import re

import pandas as pd
import pytest

import memlab
from memlab.cli import main
from memlab.errors import InputError, ReaderError
from memlab.eval.drafting_prompts import QUESTION, Task
from memlab.models.embedders import load_embedder
from memlab.models.readers import Reply
from memlab.records import Turn

# Each turn, and what the scripted reader drafts about it.
GOOD = {
    "I adopted a greyhound called Biscuit last spring.": "What breed of dog does Sam own?",
    "My sister moved to Lisbon for her new job.": "Where in Portugal is Sam's sibling living?",
    "I am learning the cello on Tuesday evenings.": "Which string classes does Sam take?",
    "We chose oak boards for the kitchen floor.": "What wood did Sam pick for the flooring?",
    "My staging login has password=Xk9mQ2vLp81 since the big outage.": "How does Sam sign in to staging?",
}
BAD = {
    "I bought a green touring bicycle on Saturday.": "When did Sam buy a green touring bicycle?",
    "The boiler was serviced early in March by Tom.": "What did Sam do?",
    "I keep three hives of bees on the allotment.": "Which tax form is due for Sam's company?",
    "I finished reading a long Russian novel yesterday.": "Why did Sam change databases?",
}
CHATS = pd.DataFrame({"id": [f"t{n}" for n in range(9)], "text": [*GOOD, *BAD]})


class ScriptedReader:
    name, concurrency = "scripted", 1

    def __init__(self, stop_after=None, error=KeyboardInterrupt):
        self.lines, self.stop_after, self.error = [], stop_after, error

    def complete(self, messages, max_tokens, schema=None, cold=False):
        if len(self.lines) == self.stop_after:
            raise self.error("the server is down")
        self.lines.append(line := re.search('said: "(.*)"', messages[-1]["content"])[1])
        reply = next(reply for text, reply in (GOOD | BAD).items() if text[:20] == line[:20])
        return Reply(reply, 1, 0, 1, 0.1, 0.1, False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels.jsonl"


def draft(out, reader=None, chats=CHATS, sample=9):
    return memlab.draft_labels(
        chats, out, reader or ScriptedReader(), sample=sample, cache=False, progress=False
    )


def test_good_drafts_are_kept_marked_split_and_masked(out):
    dataset = draft(out, reader := ScriptedReader())
    assert {one.evidence: one.text for one in dataset.questions} == {
        ("t0",): "What breed of dog do I own?",
        ("t1",): "Where in Portugal is my sibling living?",
        ("t2",): "Which string classes do I take?",
        ("t3",): "What wood did I pick for the flooring?",
        ("t4",): "How do I sign in to staging?",
    }
    assert {(one.answers, one.drafted_by) for one in dataset.questions} == {(None, "scripted")}
    assert [one.split for one in dataset.questions] == ["dev", "test", "dev", "test", "dev"]
    assert "dropped 1 drafts that copied their turn's words" in dataset.notes
    assert "only 5 of the 9 labels asked for could be drafted" in dataset.notes
    assert "Xk9mQ2vLp81" not in out.read_text() + "".join(reader.lines)
    assert out.stat().st_mode & 0o077 == 0
    loaded = memlab.load_dataset(out)
    assert (loaded.checksum, loaded.credit) == (dataset.checksum, dataset.credit)
    assert "model-labelled" in loaded.credit
    assert memlab.compare(out, ["tiered"]).summary["recall@10"].tolist() == [1]


def test_a_stopped_run_goes_on_where_it_was(out):
    with pytest.raises(KeyboardInterrupt):
        draft(out, first := ScriptedReader(stop_after=6))
    before = memlab.load_dataset(out).questions
    after = draft(out, second := ScriptedReader()).questions
    assert after[: len(before)] == before
    assert (len(after), len(second.lines)) == (5, 3)
    assert not set(first.lines) & set(second.lines)


def test_a_full_file_needs_no_reader_and_the_seed_fixes_the_sample(out, tmp_path):
    first = draft(out, sample=2)
    assert len(first.questions) == 2
    assert draft(out, "no-such-model.gguf", sample=2).questions == first.questions
    newer = pd.concat([CHATS, pd.DataFrame({"id": ["t9"], "text": ["Good night."]})])
    draft(out, "no-such-model.gguf", newer, sample=2)
    assert len(memlab.load_dataset(out).conversations[0].turns) == 10
    assert draft(tmp_path / "again.jsonl", sample=2).questions == first.questions


def test_a_reader_that_keeps_failing_is_named(out):
    with pytest.raises(ReaderError, match="the server is down"):
        draft(out, ScriptedReader(stop_after=0, error=ReaderError))
    assert not out.exists()


@pytest.mark.parametrize(
    "content",
    [
        "my notes",
        "",
        '{"role": "user", "content": "The chats themselves"}',
        json.dumps({"turns": [{"text": next(iter(GOOD))}], "questions": [{"text": "Who?", "answers": []}]}),
    ],
)
def test_a_file_that_memlab_did_not_write_is_left_alone(out, content):
    out.write_text(content)
    with pytest.raises(InputError, match="left alone"):
        draft(out)
    assert out.read_text() == content


def test_the_labels_of_other_chats_are_left_alone(out):
    draft(out)
    before = out.read_bytes()
    with pytest.raises(InputError, match="other chats"):
        draft(out, chats=CHATS.assign(text=[CHATS["text"][0], *(f"Note {n}" for n in range(8))]))
    assert out.read_bytes() == before


def test_labels_follow_their_turns_when_those_are_numbered_anew(out):
    draft(out)
    shifted = CHATS[1:].assign(id=list(CHATS["id"][:-1]))
    dataset = draft(out, chats=shifted)
    assert {one.text: one.evidence for one in dataset.questions}["Which string classes do I take?"] == ("t1",)
    assert len(dataset.questions) == 4
    assert "1 stale labels" in dataset.notes[-1]


def test_a_database_an_export_and_several_files_give_the_same_labels(tmp_path):
    timed = CHATS.assign(at=pd.date_range("2024-05-01", periods=9).astype(str))
    with memlab.Memory(tmp_path / "chat.db") as memory:
        memlab.import_chats(memory, timed)
        memlab.export(memory, tmp_path / "export.jsonl")
    timed[:4].to_csv(tmp_path / "old.csv", index=False)
    timed[4:].to_csv(tmp_path / "new.csv", index=False)
    sources = [tmp_path / "chat.db", tmp_path / "export.jsonl", [tmp_path / "new.csv", tmp_path / "old.csv"]]
    sets = [draft(tmp_path / f"labels-{n}.jsonl", chats=chats) for n, chats in enumerate(sources)]
    assert len({dataset.checksum for dataset in sets}) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ('Question about Sam: "Where has Sam been?"\nAnswer: Skye', "Where have I been?"),
        ("What inspired Sam to sell his car?", "What inspired me to sell my car?"),
        ("What is the first thing Sam needs for Samuel?", "What is the first thing I need for Samuel?"),
        ("Which sport is it that Sam teaches?", "Which sport is it that I teach?"),
        ("Help Sam plan Sam's trip.", "Help me plan my trip."),
        ("What did Sam say when Sam was late?", "What did I say when I was late?"),
    ],
)
def test_a_draft_is_put_into_the_first_person(reply, message):
    assert Task(QUESTION, "It rained.", Turn("t", "It rained.")).message(reply) == message


def test_named_speakers_and_chinese_keep_their_own_voice():
    named = Task(QUESTION, "It rained.", Turn("t", "It rained.", speaker="Sam"))
    assert named.message("Where does Sam live?") == "Where does Sam live?"
    chinese = Task(QUESTION, "我上个月搬到了杭州西湖区。", Turn("t", "我上个月搬到了杭州西湖区。"))
    assert "小提琴" in chinese.prompt()[1]["content"]
    assert chinese.message("阿杰现在住哪个城市？") == "我现在住哪个城市？"
    embedder = load_embedder(memlab.Config())
    assert chinese.flaw("我搬到了杭州西湖区？", embedder) == "copied their turn's words"


def test_the_command_drafts_with_a_real_reader(out, tmp_path, capsys):
    pd.DataFrame(memlab.load_dataset("bundled").conversations[0].turns).to_csv(
        chats := tmp_path / "chats.csv"
    )
    assert main(["label", str(chats), "--out", str(out), "--sample", "2"]) == 0
    assert "holds 2 labels (1 dev, 1 test)" in capsys.readouterr().out
    assert all("SmolLM2-360M" in one.drafted_by for one in memlab.load_dataset(out).questions)
    assert main(["label", str(chats), "--out", str(chats)]) == 2

import gzip
import json
import lzma
import shutil
import subprocess
import sys
import threading
import warnings
from dataclasses import replace

import pandas as pd
import pytest
from harness_fakes import FACTS, UNANSWERABLE, WordReader, conversation, dataset

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.experiment import load_experiment
from memlab.eval.lineup import BUILT_INS, resolve_systems
from memlab.eval.metrics import is_shown
from memlab.eval.provenance import source_hash
from memlab.eval.report import Report
from memlab.models.readers import PromptTooLong, Reply
from memlab.paths import shipped

PEERS = ("chroma", "mem0", "langgraph")
SEARCHES = ("bm25", "vector", "hybrid-search", "tiered")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    models = memlab.paths.cache_dir("models")
    (folder := tmp_path / "cache").mkdir()
    (folder / "models").symlink_to(models)
    monkeypatch.setenv("MEMLAB_CACHE", str(folder))
    return folder


def by_system(report):
    return report.summary.set_index("system")


def test_every_built_in_is_scored_by_the_definitions():
    systems = [name for name in BUILT_INS if name not in PEERS]
    summary = by_system(memlab.compare(dataset(), systems, WordReader()))
    for system in ("full-context", "buffer-budget", *SEARCHES, "oracle"):
        scores = summary.loc[system, ["n", "accuracy", "hallucination_rate", "evidence_recall"]]
        assert scores.tolist() == [8, 6 / 6, 2 / 8, 1]
    for system in ("none", "buffer", "summary"):
        assert summary.loc[system, ["accuracy", "hallucination_rate", "evidence_recall"]].tolist() == [
            0,
            1,
            0,
        ]
    assert summary.loc["summary", "cited_recall"] == 1
    assert summary["recall@10"].dropna().to_dict() == dict.fromkeys(SEARCHES, 1)
    assert (summary["answer_p50_ms"] == 250).all()


def test_without_a_reader_what_was_not_measured_is_empty(tmp_path):
    memlab.compare(dataset(), ["summary", "tiered"], out=tmp_path / "run")
    summary = pd.read_csv(tmp_path / "run/summary.csv", index_col="system")
    unmeasured = ["accuracy", "hallucination_rate", "abstention_rate", "answer_p50_ms", "vram_mib"]
    assert summary[unmeasured].isna().all(axis=None)
    assert summary[["n", "skipped", "total"]].to_numpy().tolist() == [[0, 8, 8], [8, 0, 8]]
    assert summary.loc["tiered", "recall_p50_ms"] > 0


@pytest.mark.parametrize("chatter", [0, 4, 12, 13])
def test_buffer_holds_what_langchains_window_memory_holds(chatter):
    from langchain_classic.memory import ConversationBufferWindowMemory

    chat, reader = conversation("a", chatter), WordReader()
    with warnings.catch_warnings(action="ignore"):
        window = ConversationBufferWindowMemory(k=5, return_messages=True)
    for turn in chat.turns:
        history = window.chat_memory
        (history.add_user_message if turn.role == "user" else history.add_ai_message)(turn.text)
    memlab.compare(dataset(chat), ["buffer"], reader)
    lines = [line.split(": ", 1)[1] for line in reader.prompts[0].splitlines() if line.startswith("[")]
    assert lines == [message.content for message in window.load_memory_variables({})["history"]]


def test_full_context_keeps_the_newest_that_fit_as_one_prefix():
    reader = WordReader(n_ctx=400)
    row = by_system(memlab.compare(dataset(conversation("a", 80)), ["full-context"], reader)).iloc[0]
    (prefix,) = {prompt.split("Question:")[0] for prompt in reader.prompts}
    assert "note 79" in prefix and "Biscuit" not in prefix
    assert row["failed"] == 0 and 250 < row["context_tokens"] < 400 < row["history_tokens"]
    assert row["fitted_share"] == pytest.approx(row["context_tokens"] / row["history_tokens"])


def test_a_knob_applies_to_every_system_and_budgets_hold_in_the_readers_tokens(tmp_path):
    (tmp_path / "mine.toml").write_text("budget = 900")
    systems = ["buffer-budget", *SEARCHES, "default", tmp_path / "mine.toml"]
    report = memlab.compare(dataset(), systems, WordReader(), knobs={"budget": 40})
    assert report.questions["context_tokens"].between(1, 40).all()
    assert {system["knobs"]["budget"] for system in report.manifest["systems"].values()} == {40}


def test_a_session_longer_than_the_window_is_summarised_in_steps():
    chat = conversation("a", 80)
    chat = replace(chat, turns=tuple(replace(turn, session="one") for turn in chat.turns))
    reader = WordReader(n_ctx=400)
    assert memlab.compare(dataset(chat), ["summary"], reader).summary["failed"].item() == 0
    updates = [prompt for prompt in reader.prompts if "Summary so far" in prompt]
    assert len(updates) > 2 and "Biscuit" in updates[0] and "Zanzibar" in updates[-1] and "79" in updates[-1]


def test_prompts_differ_in_their_context_alone_and_no_system_skips_the_reader():
    systems = {
        "shut": {"gate": True, "gate_threshold": 1.0},
        "bm25": "bm25",
        "typed": "typed",
        "none": "none",
    }
    reader = WordReader()
    rows = memlab.compare(dataset(conversation("a")), systems, reader).questions
    assert rows["reply"].notna().all() and not rows["rejected"].any()
    assert rows["gated"].groupby(rows["system"]).all().to_dict()["shut"]
    bare = {prompt for prompt in reader.prompts if len(prompt.splitlines()) == 3}
    assert len(bare) == 4 and all("Today is 1 May 2024." in prompt for prompt in bare)
    for row in rows[rows["context"] != ""].itertuples():
        ((role, request),) = (prompt.split("\n", 1) for prompt in bare if row.question in prompt)
        assert f"{role}\n{row.context}\n\n{request}" in reader.prompts


def test_an_answer_check_is_for_every_system_or_none():
    rows = memlab.compare(
        dataset(), ["buffer", "tiered"], WordReader(), knobs={"answer_check": True}
    ).questions
    assert rows["rejected"].tolist() == (rows["reply"] == "Zanzibar").tolist()
    with pytest.warns(UserWarning, match="all systems or none"):
        rows = memlab.compare(dataset(), {"one": {"answer_check": True}}, WordReader()).questions
    assert not rows["rejected"].any()


def test_confidence_is_the_geometric_mean_of_the_token_probabilities_also_from_the_cache():
    for _ in range(2):
        rows = memlab.compare(dataset(conversation("a")), ["oracle"], WordReader()).questions
        assert rows["confidence"].tolist() == pytest.approx([(0.9 * 0.4) ** 0.5] * 3 + [0.1])


def test_a_reader_that_answers_whenever_it_sees_the_evidence_loses_no_answer():
    data = memlab.load_dataset("bundled", "dev")
    data = data.where(lambda chat, one: chat is data.conversations[0] and one.answers and one.evidence)
    (chat,) = data.conversations

    class Perfect(WordReader):
        def complete(self, messages, max_tokens, schema=None):
            prompt = messages[-1]["content"]
            question = next(one for one in chat.questions if f"Question: {one.text}\n" in prompt)
            sees = all(is_shown(turn.text, prompt) for turn in chat.masked().evidence(question))
            return Reply(question.answers[0] if sees else "I don't know.", 1, 0, 1, 0.1, 0.1, False)

    rows = memlab.compare(data, ["hybrid-search", "tiered", "oracle"], Perfect()).questions
    assert rows["all_evidence"].sum() > 2 * len(chat.questions)
    assert (rows["outcome"] == "correct").tolist() == (rows["all_evidence"] == 1).tolist()


def test_a_cut_reply_has_no_outcome_and_a_cut_prompt_fails():
    class Cutting(WordReader):
        def complete(self, messages, max_tokens, schema=None):
            if UNANSWERABLE in messages[-1]["content"]:
                raise PromptTooLong("the server cut the prompt")
            return replace(super().complete(messages, max_tokens), truncated=max_tokens < 100)

    rows = memlab.compare(dataset(conversation("a")), ["oracle"], Cutting()).questions
    assert rows["outcome"].isna().all() and rows["reason"].str.contains("cut").all()
    assert rows["status"].tolist() == ["scored"] * 3 + ["failed"]
    assert memlab.compare(dataset(), ["oracle"], Cutting(), reply_tokens=100).summary["accuracy"].item() == 1


def test_a_history_that_the_server_finds_too_long_is_fitted_again():
    class Denser(WordReader):
        def complete(self, messages, max_tokens, schema=None):
            if self.count_prompt(messages) > 250:
                raise PromptTooLong("the server counts more tokens")
            return super().complete(messages, max_tokens)

    rows = memlab.compare(dataset(conversation("a", 80)), ["full-context"], Denser(n_ctx=400)).questions
    assert (rows["status"] == "scored").all() and rows["prompt_tokens"].between(200, 250).all()


def test_the_buffers_rounds_are_a_setting():
    rows = memlab.compare(dataset(), ["buffer"], buffer_rounds=2).questions
    assert {len(context.splitlines()) for context in rows["context"]} == {4}


def test_evidence_recall_by_budget_is_measured_for_systems_that_fill_one():
    data = dataset(conversation("a", 40))
    rows = memlab.compare(data, ["buffer", "buffer-budget", "bm25"], by_budget=True).questions
    means = rows.groupby("system")[["evidence_recall@250", "evidence_recall@4000"]].mean()
    assert means.dropna().T.to_dict("list") == {"bm25": [1, 1], "buffer-budget": [0, 1]}


def test_secrets_reach_no_cache_and_no_saved_run(tmp_path, cache):
    secret, chat = "Xk9mQ2vLp77", conversation("a")
    turns = (replace(chat.turns[0], text=f"For the router, my password is {secret}"), *chat.turns[1:])
    asked = replace(chat.questions[0], text=f"Is it right that my password is {secret} ?", answers=(secret,))
    reader, systems = WordReader(), ["full-context", "summary", "oracle", *SEARCHES]
    memlab.compare(
        dataset(replace(chat, turns=turns, questions=(asked,))), systems, reader, out=tmp_path / "run"
    )
    files = [path for folder in (cache, tmp_path / "run") for path in folder.rglob("*") if path.is_file()]
    unpackers = {".gz": gzip.decompress, ".xz": lzma.decompress}
    stored = b"".join(unpackers.get(path.suffix, bytes)(path.read_bytes()) for path in files)
    assert b"For the router" in stored and secret.encode() not in stored and secret not in str(reader.prompts)


def test_a_foreign_file_in_the_output_folder_is_refused_before_the_run(tmp_path):
    (tmp_path / "report.md").write_text("Mine")
    with pytest.raises(InputError, match=r"report\.md"):
        memlab.compare(dataset(), ["oracle"], reader := WordReader(), out=tmp_path)
    assert reader.prompts == [] and (tmp_path / "report.md").read_text() == "Mine"


def test_rows_are_saved_before_anything_that_can_fail(tmp_path, monkeypatch):
    monkeypatch.setattr("memlab.eval.compare.projected_costs", None)
    with pytest.raises(TypeError):
        memlab.compare(dataset(), ["oracle"], WordReader(), out=tmp_path / "run")
    assert Report.load(tmp_path / "run").summary["accuracy"].item() == 1


def test_a_cache_that_cannot_be_written_is_bypassed(cache):
    (cache / "replies").write_text("a file, where the folder should be")
    with pytest.warns(UserWarning, match="MEMLAB_CACHE"):
        assert memlab.compare(dataset(), ["oracle"], WordReader()).summary["accuracy"].item() == 1


def test_a_cached_context_follows_the_code_that_makes_it_and_no_other(tmp_path, monkeypatch):
    package = shutil.copytree(memlab.__path__[0], tmp_path / "memlab", ignore=shutil.ignore_patterns("__py*"))
    monkeypatch.setattr("memlab.eval.provenance._PACKAGE", package)

    def moved_by(name):
        def hashes():
            return {
                kind: source_hash.__wrapped__(f"memlab.eval.systems.{kind}") for kind in ("search", "tiered")
            }

        before = hashes()
        (package / name).write_text((package / name).read_text() + "\n")
        return {kind for kind, after in hashes().items() if after != before[kind]}

    assert moved_by("memory.py") == moved_by("retrieval/packing.py") == {"tiered"}
    assert moved_by("language/terms.py") == {"search", "tiered"}
    assert (
        moved_by("cli/compare.py") == moved_by("eval/scoring/judge.py") == moved_by("eval/check.py") == set()
    )


def test_memory_position_moves_the_memory():
    asked = []

    class Spy(WordReader):
        def complete(self, messages, *arguments):
            asked.append(messages)
            return super().complete(messages, *arguments)

    memlab.compare(dataset(), {"first": {"memory_position": "system-start"}}, Spy())
    assert all("user: " in system["content"] and "user: " not in user["content"] for system, user in asked)


def test_identical_prompts_are_answered_once_and_grouped_by_prefix(cache):
    reader = WordReader()
    memlab.compare(
        dataset(conversation("a")), ["full-context", "buffer", "buffer-budget"], reader, cache=False
    )
    assert len(reader.prompts) == len(set(reader.prompts)) == 8
    prefixes = [prompt.split("Question:")[0] for prompt in reader.prompts]
    assert len(set(prefixes[:4])) == len(set(prefixes[4:])) == 1


def test_with_the_cache_off_nothing_is_left_on_disk(cache):
    memlab.compare(dataset(), ["vector", "tiered"], WordReader(), cache=False)
    assert [path.name for path in cache.iterdir()] == ["models"]


def test_the_command_reads_another_encoding_and_says_what_has_no_evidence(tmp_path, capsys):
    path = tmp_path / "set.jsonl"
    line = (
        '{"turns": [{"text": "我住在杭州。"}], "questions": [{"text": "我住在哪里？", "answers": ["杭州"]}]}'
    )
    path.write_bytes(line.encode("gb18030"))
    command = ["compare", "--dataset", str(path), "--reader=none", "--systems=buffer", f"--out={tmp_path}"]
    assert main(command) == 2
    assert "--encoding" in capsys.readouterr().err
    assert main([*command, "--encoding", "gb18030"]) == 0
    assert "no verdict" in capsys.readouterr().out


def test_a_data_set_given_as_an_experiment_or_as_its_folder_is_named_as_such(tmp_path, capsys):
    path = dataset().save(tmp_path / "set.jsonl")
    assert main(["compare", str(path)]) == main(["compare", "--dataset", str(tmp_path)]) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "with --dataset" in first and "is a folder" in second


def test_a_live_run_asks_within_the_last_session_and_is_cached_apart():
    one = conversation("a")
    data = dataset(replace(one, questions=(replace(one.questions[0], evidence=(one.turns[-1].id,)),)))
    working = {"l1": {"tiers": ["l1"]}}
    recalls = [
        memlab.compare(data, working, live=live).summary["evidence_recall"][0] for live in (False, True)
    ]
    assert recalls == [0, 1]


def test_systems_with_equal_ingest_knobs_share_one_ingest_and_a_repeat_needs_none(monkeypatch, cache):
    opened = []
    monkeypatch.setattr(
        "memlab.eval.replay.Memory", lambda **options: opened.append(1) or memlab.Memory(**options)
    )
    variants = {"a": "tiered", "b": {"budget": 30}, "c": {"summary_characters": 50}}
    first = memlab.compare(dataset(conversation("a")), variants, WordReader())
    assert len(opened) == 2
    reader = WordReader()
    again = memlab.compare(dataset(conversation("a")), variants, reader)
    assert (len(opened), reader.prompts, again.manifest["run"]) == (2, [], first.manifest["run"])
    pd.testing.assert_frame_equal(again.questions, first.questions)
    assert all(folder.stat().st_mode & 0o077 == 0 for folder in cache.iterdir() if folder.name != "models")


def test_a_label_never_serves_another_configs_rows():
    wide, narrow = (memlab.compare(dataset(), {"mine": {"budget": size}}) for size in (1000, 1))
    assert wide.manifest["run"] != narrow.manifest["run"]
    assert (wide.summary["evidence_recall"].item(), narrow.summary["evidence_recall"].item()) == (1, 0)


def test_a_damaged_cache_entry_is_worked_out_again(cache):
    memlab.compare(dataset(), ["oracle"], WordReader())
    for path in cache.rglob("*.json.gz"):
        path.write_bytes(path.read_bytes()[:20])
    assert memlab.compare(dataset(), ["oracle"], WordReader()).summary["accuracy"].item() == 1


def test_failed_questions_are_not_scored_and_only_they_are_retried():
    report = memlab.compare(dataset(), ["full-context"], WordReader(fails_on=UNANSWERABLE))
    assert report.summary[["n", "failed", "total", "abstention_rate"]].iloc[0].tolist() == [6, 2, 8, 0]
    assert "the server is busy" in repr(report)
    reader = WordReader()
    assert memlab.compare(dataset(), ["full-context"], reader).summary["n"].item() == 8
    assert [UNANSWERABLE in prompt for prompt in reader.prompts] == [True, True]


def test_an_empty_reply_is_a_failure_and_not_an_abstention():
    class Mute(WordReader):
        def complete(self, *arguments):
            return Reply(" ", 1, 0, 1, 0.1, 0.1, False)

    assert memlab.compare(dataset(), ["none"], Mute()).summary[["n", "failed"]].iloc[0].tolist() == [0, 8]


def test_an_interrupted_run_resumes_where_it_stopped():
    class Interrupted(WordReader):
        def complete(self, *arguments):
            if len(self.prompts) == 6:
                raise KeyboardInterrupt
            return super().complete(*arguments)

    with pytest.raises(KeyboardInterrupt):
        memlab.compare(dataset(), ["full-context"], Interrupted())
    reader = WordReader()
    assert memlab.compare(dataset(), ["full-context"], reader).summary["n"].item() == 8
    assert len(reader.prompts) == 2


def test_requests_to_a_concurrent_reader_overlap():
    together = threading.Barrier(4, timeout=60)

    class Server(WordReader):
        concurrency = 4

        def complete(self, *arguments):
            together.wait()
            return super().complete(*arguments)

    assert memlab.compare(dataset(), ["full-context"], Server()).summary["accuracy"].item() == 1


def test_a_judge_decides_in_place_of_the_rules():
    class Lenient(WordReader):
        def complete(self, messages, max_tokens, schema):
            return Reply('{"verdict": "correct"}', 1, 0, 1, 0.1, 0.1, False)

    summary = memlab.compare(dataset(), ["none"], WordReader(), judge=Lenient()).summary
    assert summary[["accuracy", "hallucination_rate"]].iloc[0].tolist() == [1, 2 / 8]


def test_a_users_system_gets_no_labels_and_is_never_served_from_the_cache():
    class Firsts:
        def __init__(self):
            self.seen, self.keep = [], 1

        def ingest(self, turns):
            self.turns = turns

        def context(self, question, now):
            self.seen.append((question, now))
            return "\n".join(turn.text for turn in self.turns[: self.keep])

        def ranking(self, question, now, k):
            return [turn.id for turn in self.turns][:k]

    mine, chat = Firsts(), conversation("a")
    first = memlab.compare(dataset(chat), [mine], WordReader())
    assert mine.seen == [(question.text, chat.turns[-1].at) for question in chat.questions]
    scores = by_system(first).loc["Firsts", ["accuracy", "evidence_recall", "mrr"]]
    assert scores.tolist() == pytest.approx([1 / 3, 1 / 3, (1 + 1 / 3 + 1 / 5) / 3])
    mine.keep = 6
    second = memlab.compare(dataset(chat), [mine], WordReader())
    assert second.summary["accuracy"].item() == 1
    assert second.manifest["run"] != first.manifest["run"]


def test_full_context_is_projected_whole(tmp_path):
    (profile := tmp_path / "small.toml").write_text('backend = "cuda"\nmemory_mib = 4400')
    data, reader = dataset(conversation("a", 200)), WordReader(n_ctx=400)
    systems = {"all": "full-context", "mine": {"budget": 20}}
    report = memlab.compare(data, systems, reader, profiles=[profile, "rtx-3060"])
    table = report.hardware.set_index(["profile", "system"])
    assert table["fits"].loc["small"].to_dict() == {"all": False, "mine": True}
    assert table.loc[("rtx-3060", "all"), "prompt_tokens"] > report.summary["history_tokens"].max() > 400
    assert table.loc[("rtx-3060", "all"), "latency_s"] > table.loc[("rtx-3060", "mine"), "latency_s"]
    assert set(table["basis"]) == {"projected"} and len(report.summary) == 2
    assert str(tmp_path) not in json.dumps([report.manifest, report.cost_records])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"systems": ["teired"]}, "unknown system 'teired'"),
        ({"systems": []}, "at least one system"),
        ({"systems": ["buffer", "buffer"]}, "labelled 'buffer'"),
        ({"systems": {"x": {"budjet": 1}}}, "system 'x': unknown knob 'budjet'"),
        ({"systems": [object()]}, "needs the methods"),
        ({"language": "fr"}, "no questions in the language 'fr'"),
        ({"conversations": 0}, "conversations must be at least 1"),
        ({"category": "every*"}, "it has: recall, unanswerable"),
        ({"reply_tokens": 0}, "reply_tokens must be at least 1"),
        ({"profiles": ["rtx-9999"]}, "rtx-9999"),
        ({"workers": 0}, "workers must be"),
        ({"judge": WordReader()}, "needs a reader"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        memlab.compare(dataset(), **options)


@pytest.mark.parametrize(
    "path", sorted((shipped("eval") / "experiments").glob("*.toml")), ids=lambda path: path.stem
)
def test_shipped_experiments_name_real_systems(path):
    systems = load_experiment(path.stem)["systems"]
    assert resolve_systems([name for name in systems if name not in PEERS], memlab.Config())


def test_an_experiment_finds_files_beside_it_and_options_override_it(tmp_path):
    dataset().save(tmp_path / "chats.jsonl")
    (tmp_path / "mine.toml").write_text("max_turns = 1")
    text = 'dataset = "chats.jsonl"\nreader = "none"\nsample = 2\nsystems = ["tiered", "mine.toml"]'
    (tmp_path / "trial.toml").write_text(f"\ufeff{text}\n[set]\nbudget = 77")
    out = tmp_path / "run"
    assert (
        main(["compare", str(tmp_path / "trial.toml"), "--sample=all", "--set=max_facts=3", f"--out={out}"])
        == 0
    )
    manifest = json.loads((out / "manifest.json").read_text())
    knobs = {label: system["knobs"] for label, system in manifest["systems"].items()}
    assert (knobs["tiered"]["budget"], knobs["tiered"]["max_facts"], knobs["mine"]["max_turns"]) == (77, 3, 1)
    assert manifest["dataset"]["questions"] == 2 * (len(FACTS) + 1)
    assert str(tmp_path) not in json.dumps(manifest)


def test_an_experiment_of_the_first_release_still_runs(tmp_path):
    dataset().save(tmp_path / "chats.jsonl")
    systems = "[systems]\nungated = { gate = false, answer_check = false, score_margin = 0.1 }"
    text = f'dataset = "chats.jsonl"\nset = {{ rerank_depth = 5, weights.brevity = 1.0 }}\n{systems}'
    (tmp_path / "old.toml").write_text(text)
    assert memlab.compare(**load_experiment(tmp_path / "old.toml")).summary["evidence_recall"].item() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budget = 5", "unknown key 'budget'"),
        ('sample = "ten"', '"sample" should be a valid integer'),
        ("[set]\nx = 1", "knob 'x'"),
    ],
)
def test_a_bad_experiment_names_the_file_and_the_key(tmp_path, capsys, text, message):
    (path := tmp_path / "trial.toml").write_text(text)
    assert main(["compare", str(path)]) == 2
    error = capsys.readouterr().err
    assert "trial.toml" in error and message in error


def test_retrieval_alone_works_in_an_empty_folder_without_llama_cpp_or_torch(tmp_path):
    script = (
        "import sys; from memlab.cli import main;"
        "status = main(['compare', '--reader', 'none', '--sample', '3', '--out', 'run']);"
        "sys.exit(status or sorted({'torch', 'llama_cpp'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "projected for llama2-7b:q4_0" in " ".join(done.stdout.split()) and "Warning" not in done.stderr
    assert pd.read_csv(tmp_path / "run/summary.csv")["system"].tolist() == [
        "full-context",
        "buffer",
        "hybrid-search",
        "tiered",
    ]


def test_a_real_reader_is_measured_once_in_a_process_of_its_own(monkeypatch):
    chat = conversation("a", 0)
    data = dataset(replace(chat, questions=chat.questions[:1]))
    first = memlab.compare(data, ["oracle"], "HuggingFaceTB/SmolLM2-135M-Instruct")
    row = first.hardware.iloc[0]
    assert (row["basis"], row["n_ctx"]) == ("measured", 256) and "SmolLM2-135M" in row["model"]
    assert first.summary["peak_rss_mib"].item() > 100 and first.questions["reply"].item()
    monkeypatch.setattr("memlab.eval.costs.measure", None)
    again = memlab.compare(data, ["oracle"], "HuggingFaceTB/SmolLM2-135M-Instruct").hardware.iloc[0]
    assert (again["first_token_s"], again["peak_rss_mib"]) == (row["first_token_s"], row["peak_rss_mib"])


def test_a_run_can_keep_to_the_first_conversations():
    report = memlab.compare(dataset(), ["bm25"], conversations=1, cache=False)
    assert set(report.rows["conversation"]) == {"a"}


@pytest.mark.parametrize(("options", "conversations"), [([], 1), (["--sample", "30"], 3)])
def test_a_sample_lifts_the_quick_runs_limit_of_one_conversation(tmp_path, options, conversations):
    quick = ["compare", "--reader", "none", "--systems", "buffer", "--profile", "none"]
    assert main([*quick, *options, "--out", str(tmp_path / "run")]) == 0
    assert Report.load(tmp_path / "run").rows["conversation"].nunique() == conversations

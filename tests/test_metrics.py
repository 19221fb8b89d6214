import json
import math
import os
import random
import subprocess
import sys

import pytest
from sklearn.metrics import roc_auc_score

from memlab.eval.metrics import auroc, ranking_metrics

RANX = """
import json, sys
from ranx import Qrels, Run, evaluate
qrels, run, names = json.load(sys.stdin)
scores = evaluate(Qrels(qrels), Run(run), names, return_mean=False)
print(json.dumps({name: values.tolist() for name, values in scores.items()}))
"""


def test_ranking_metrics_by_hand():
    scores = ranking_metrics(["x", "a", "a", "y", "z", "w", "b"], ["a", "b", "c"])
    assert (scores["recall@5"], scores["recall@10"], scores["mrr"]) == (1 / 3, 2 / 3, 1 / 2)
    assert (scores["any@5"], scores["all@30"]) == (1, 0)
    assert scores["ndcg@10"] == pytest.approx(
        (1 / math.log2(3) + 1 / math.log2(7)) / (1 + 1 / math.log2(3) + 1 / 2)
    )


def test_no_evidence_gives_no_score():
    assert all(map(math.isnan, ranking_metrics(["a"], []).values()))


def test_ranking_metrics_agree_with_ranx(tmp_path):
    draw, turns = random.Random(0), [f"t{n}" for n in range(60)]
    cases = {
        f"q{n:02}": (draw.sample(turns, draw.randint(1, 30)), draw.sample(turns, draw.randint(1, 12)))
        for n in range(50)
    }
    qrels = {name: dict.fromkeys(evidence, 1) for name, (_, evidence) in cases.items()}
    run = {
        name: {id: 100.0 - rank for rank, id in enumerate(ranking)} for name, (ranking, _) in cases.items()
    }
    names = {
        "recall@5": "recall@5",
        "recall@30": "recall@30",
        "hit_rate@10": "any@10",
        "mrr": "mrr",
        "ndcg@10": "ndcg@10",
    }
    # Compiling ranx with numba takes a minute, and the switch that skips it is read once a process.
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", RANX], input=json.dumps([qrels, run, list(names)]), env=env, text=True
    )
    for theirs, expected in json.loads(printed).items():
        assert [ranking_metrics(*case)[names[theirs]] for case in cases.values()] == pytest.approx(expected)


def test_auroc_agrees_with_scikit_learn_on_ties():
    draw = random.Random(0)
    high, low = [draw.randint(2, 9) for _ in range(40)], [draw.randint(0, 6) for _ in range(25)]
    assert auroc(high, low) == pytest.approx(roc_auc_score([1] * 40 + [0] * 25, high + low))
    assert math.isnan(auroc(high, []))

"""`memlab check`: the regression gate."""

import argparse
from pathlib import Path

from memlab.cli.options import Commands, add_config_options, add_dataset_options, dataset_from, knobs_from
from memlab.errors import InputError
from memlab.paths import shipped

_BASELINE = Path("eval/baseline.json")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="compare with a committed baseline; exit 1 on a regression",
        description="Run the tiered memory and compare its scores with a baseline. The exit status is 0 on a "
        "pass, 1 on a regression and 2 on an error.",
    )
    add = parser.add_argument
    add(
        "--baseline",
        type=Path,
        metavar="FILE",
        help=f"default: {_BASELINE}; without that file, memlab's own baseline for the bundled set",
    )
    add("--update", action="store_true", help="write this run's scores as the baseline")
    add_dataset_options(parser)
    add("--split", help="dev, test or all (the default)")
    add("--sample", type=int, metavar="N", help="a stratified sample of N questions")
    add("--reader", metavar="SPEC", help="also gate on accuracy and hallucination rate, with this reader")
    add_config_options(parser)
    add("--from-run", type=Path, metavar="DIR", help="check a run that compare saved, in place of a new one")
    add("--system", default="tiered", help="the system to check (default: %(default)s)")
    add(
        "--out",
        type=Path,
        default=Path("runs/check"),
        metavar="DIR",
        help="for junit.xml and summary.md (default: %(default)s)",
    )
    parser.set_defaults(run=_check)


def _baseline(arguments: argparse.Namespace) -> Path:
    """The baseline that ships with memlab stands in for a missing one, but only for the run that made it."""
    own_run = any(getattr(arguments, name) for name in ("dataset", "split", "sample", "reader", "from_run"))
    if arguments.baseline or arguments.update or own_run or _BASELINE.exists():
        return arguments.baseline or _BASELINE
    print(f"There is no {_BASELINE}, so this checks against the baseline that ships with memlab.\n")
    return shipped("eval") / _BASELINE.name


def _check(arguments: argparse.Namespace) -> int:
    from memlab.eval.check import SIGNATURES, check, read_baseline, write_baseline
    from memlab.eval.compare import compare
    from memlab.eval.outputs import Outputs
    from memlab.eval.report import Report

    baseline = _baseline(arguments)
    if baseline.exists() or not arguments.update:
        read_baseline(baseline)  # Refuse a missing, damaged or foreign one before the run, not after it.
    outputs = None if arguments.update else Outputs(arguments.out, SIGNATURES)
    if arguments.from_run:
        for name in ("dataset", "split", "sample", "reader", "config", "set"):
            if getattr(arguments, name):
                raise InputError(f"--{name} cannot change a saved run; leave out --from-run")
        report = Report.load(arguments.from_run)
    else:
        report = compare(
            dataset_from(arguments),
            [arguments.system],
            arguments.reader,
            split=arguments.split,
            sample=arguments.sample,
            config=arguments.config or "default",
            knobs=knobs_from(arguments),
            measure=False,
            cache=False,  # A cached embedding or answer would hide a change in the library that made it.
        )
    if not outputs:
        write_baseline(report, baseline, arguments.system)
        print(f"Wrote {baseline}")
        return 0
    verdict = check(report, baseline, arguments.system)
    outputs.write("junit.xml", verdict.junit())
    outputs.write("summary.md", verdict.markdown())
    print(verdict)
    return 0 if verdict.passed else 1

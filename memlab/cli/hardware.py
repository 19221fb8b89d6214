"""`memlab plan`, `memlab estimate` and `memlab calibrate`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from memlab.cli.options import Commands, options_for


def register(commands: Commands) -> None:
    parser = commands.add_parser("plan", help="list the models and prompts that fit a device and a latency")
    _add_device_options(parser)
    add = parser.add_argument
    add("--seconds", type=float, required=True, metavar="S", help="the most that a reply may take")
    add("--reply-tokens", type=int, metavar="N", help="reply length (default: 32)")
    add("--prompt-tokens", type=int, metavar="N", help="shortest useful prompt (default: 256)")
    add("--model", action="append", default=[], help="a common model or GGUF file; repeat it (default: all)")
    parser.set_defaults(run=_plan)

    parser = commands.add_parser("estimate", help="project a model's memory and speed on a device")
    add = parser.add_argument
    add("model", help="a GGUF file, or a common model such as llama3-8b:q4_k_m")
    _add_device_options(parser)
    add("--n-ctx", type=int, default=4096, metavar="N", help="context size (default: %(default)s)")
    add("--prompt-tokens", type=int, metavar="N", help="prompt length (default: the context size)")
    add("--cached-tokens", type=int, metavar="N", help="prompt tokens already cached")
    add("--no-flash-attn", dest="flash_attn", action="store_false", help="without flash attention")
    parser.set_defaults(run=_estimate)

    parser = commands.add_parser("calibrate", help="measure this machine and write a profile")
    add = parser.add_argument
    add(
        "--reader",
        action="append",
        metavar="SPEC",
        help="a model that llama.cpp runs (default: the default reader); repeat to fit the layer costs too",
    )
    add("--prompt-tokens", type=int, metavar="N", help="longest prompt (default: 2048)")
    add("--out", type=Path, metavar="FILE", help="write here instead of replacing `host`")
    parser.set_defaults(run=_calibrate)


def _add_device_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", default="host", metavar="NAME_OR_FILE", help="the device (default: %(default)s)")
    add("--kv-type", metavar="TYPE", help="f16 (default), q8_0 or q4_0")
    add("--json", action="store_true", help="print one JSON object")


def _plan(arguments: argparse.Namespace) -> None:
    from memlab.hardware.planning import plan

    found = plan(models=arguments.model, **options_for(plan, arguments))
    print(json.dumps(asdict(found), indent=2) if arguments.json else found)


def _estimate(arguments: argparse.Namespace) -> None:
    from memlab.hardware.estimate import estimate

    cost = estimate(**{"prompt_tokens": arguments.n_ctx} | options_for(estimate, arguments))
    print(json.dumps(asdict(cost), indent=2) if arguments.json else cost)


def _calibrate(arguments: argparse.Namespace) -> None:
    from memlab.hardware.calibrate import calibrate
    from memlab.hardware.profiles import host_path

    path = arguments.out or host_path()
    profile = calibrate(*arguments.reader or (), **options_for(calibrate, arguments))
    profile.model_copy(update={"name": path.stem}).save(path)
    print(path.expanduser().read_text(encoding="utf-8"))
    print(f"Wrote {path}. Use it with --profile {arguments.out or 'host'}")

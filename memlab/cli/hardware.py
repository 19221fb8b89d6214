"""`memlab plan`, `memlab estimate` and `memlab calibrate`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from memlab.cli.options import Commands


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "plan", help="list the models and prompt sizes that fit a device and a latency"
    )
    _add_device_options(parser)
    parser.add_argument(
        "--seconds", type=float, required=True, metavar="S", help="the most that a reply may take"
    )
    parser.add_argument(
        "--reply-tokens", type=int, default=32, metavar="N", help="reply length (default: 32)"
    )
    parser.add_argument(
        "--prompt-tokens", type=int, default=256, metavar="N", help="shortest useful prompt (default: 256)"
    )
    parser.add_argument(
        "--model", action="append", default=[], help="a common model or a GGUF file; repeat it (default: all)"
    )
    parser.set_defaults(run=_plan)

    parser = commands.add_parser("estimate", help="project a model's memory and speed on a device")
    parser.add_argument("model", help="a GGUF file, or a common model such as llama3-8b:q4_k_m")
    _add_device_options(parser)
    parser.add_argument("--n-ctx", type=int, default=4096, metavar="N", help="context size (default: 4096)")
    parser.add_argument(
        "--prompt-tokens", type=int, metavar="N", help="prompt length (default: the context size)"
    )
    parser.add_argument(
        "--cached-tokens", type=int, default=0, metavar="N", help="prompt tokens already cached"
    )
    parser.add_argument("--no-flash-attn", action="store_true", help="without flash attention")
    parser.set_defaults(run=_estimate)

    parser = commands.add_parser("calibrate", help="measure this machine and write a profile")
    parser.add_argument(
        "--reader",
        action="append",
        metavar="SPEC",
        help="a model that llama.cpp runs (default: the default reader); repeat to fit the layer costs too",
    )
    parser.add_argument(
        "--prompt-tokens", type=int, default=2048, metavar="N", help="longest prompt (default: 2048)"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of replacing `host`")
    parser.set_defaults(run=_calibrate)


def _add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile", default="host", metavar="NAME_OR_FILE", help="the device (default: host)"
    )
    parser.add_argument("--kv-type", default="f16", metavar="TYPE", help="f16 (default), q8_0 or q4_0")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _plan(arguments: argparse.Namespace) -> None:
    from memlab.hardware.planning import plan

    found = plan(
        arguments.profile,
        arguments.seconds,
        models=arguments.model,
        prompt_tokens=arguments.prompt_tokens,
        reply_tokens=arguments.reply_tokens,
        kv_type=arguments.kv_type,
    )
    print(json.dumps(asdict(found), indent=2) if arguments.json else found)


def _estimate(arguments: argparse.Namespace) -> None:
    from memlab.hardware.estimate import estimate

    cost = estimate(
        arguments.model,
        arguments.profile,
        arguments.n_ctx,
        arguments.n_ctx if arguments.prompt_tokens is None else arguments.prompt_tokens,
        not arguments.no_flash_attn,
        kv_type=arguments.kv_type,
        cached_tokens=arguments.cached_tokens,
    )
    if arguments.json:
        print(json.dumps(asdict(cost), indent=2))
        return
    prefill = "unknown" if cost.prefill_s is None else f"{cost.prefill_s:.3f} s"
    decode = "unknown" if cost.decode_ms is None else f"{cost.decode_ms:.2f} ms a token"
    print(
        f"{cost.model} on {cost.profile} with n_ctx {cost.n_ctx:,} (projected)",
        f"memory   {cost.vram_mib:,.0f} MiB of {cost.memory_kind}: weights {cost.weights_mib:,.0f}, "
        f"KV cache {cost.kv_mib:,.0f}, compute {cost.compute_mib:,.0f}, overhead {cost.overhead_mib:,.0f}",
        f"fits     {'yes' if cost.fits else 'no'}; {cost.available_mib:,.0f} MiB "
        + (
            f"holds a context of up to {cost.max_context:,}"
            if cost.max_context
            else "is too little for any context"
        ),
        f"prefill  {prefill} for {cost.prompt_tokens:,} tokens, {cost.cached_tokens:,} of them cached",
        f"decode   {decode}",
        *cost.notes,
        sep="\n",
    )


def _calibrate(arguments: argparse.Namespace) -> None:
    from memlab.hardware.calibrate import calibrate
    from memlab.hardware.profiles import host_path

    path = arguments.out or host_path()
    profile = calibrate(*arguments.reader or (), prompt_tokens=arguments.prompt_tokens)
    profile.model_copy(update={"name": path.stem}).save(path)
    print(path.expanduser().read_text(encoding="utf-8"))
    print(f"Wrote {path}. Use it with --profile {arguments.out or 'host'}")

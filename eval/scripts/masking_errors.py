"""How many pasted credentials the masking misses, and how many ordinary texts it changes.

The rules were written and corrected against the `dev` part of each list. The `test` part was written
later and its failures are never printed, so it is the part to quote.
"""

import argparse
import base64
import json
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path

from memlab.language.secrets import mask_secrets
from memlab.paths import shipped

DRAWS = 10
WORDS = """butterfly sunshine dragon monkey football iloveyou princess pineapple liverpool charlie hunter
maple tiger coffee rainbow letmein mustang chocolate winter banana shadow freedom garden
whiskers""".split()  # noqa: SIM905
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "hex": "0123456789abcdef",
    "alnum": ALPHANUMERIC,
    "urlsafe": ALPHANUMERIC + "-_",
    "lower": string.ascii_lowercase,
    "upper": string.ascii_uppercase + string.digits,
    "small": string.ascii_lowercase + string.digits,
    "digit": string.digits,
    "b": ALPHANUMERIC + "+/",
    "otp": string.ascii_uppercase + "234567",
    "salt": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
}
# Keys are built at run time, so that no scanner takes the lists for a leak. "hex32" is 32 hex digits.
FORMATS = {
    "age": "AGE-SECRET-KEY-1«upper58»",
    "alibaba": "LTAI«alnum20»",
    "anthropic": "sk-ant-api03-«urlsafe93»AA",
    "aws_id": "AKIA«otp16»",
    "aws_secret": "«b40»",
    "azure": "«alnum3»8Q~«urlsafe34»",
    "base32": "«otp32»",
    "base64": "«b43»=",
    "base64long": "«b86»==",
    "cvv": "«digit3»",
    "databricks": "dapi«hex32»",
    "digitalocean": "dop_v1_«hex64»",
    "digits": "«digit6»",
    "discord": "MT«alnum24».«alnum6».«urlsafe38»",
    "django": "«salt50»",
    "github": "ghp_«alnum36»",
    "github_fine": "github_pat_«alnum22»_«alnum59»",
    "gitlab": "glpat-«urlsafe20»",
    "google": "AIza«urlsafe35»",
    "groq": "gsk_«alnum52»",
    "grouped": "«lower4» «lower4» «lower4» «lower4»",
    "huggingface": "hf_«alnum34»",
    "jwt": "eyJ«alnum33».eyJ«urlsafe60».«urlsafe43»",
    "kubeadm": "«small6».«small16»",
    "licence": "«upper5»-«upper5»-«upper5»-«upper5»-«upper5»",
    "linear": "lin_api_«alnum40»",
    "notion": "ntn_«alnum46»",
    "npm": "npm_«alnum36»",
    "openai": "sk-«alnum48»",
    "openai_project": "sk-proj-«urlsafe120»",
    "openssh": "-----BEGIN OPENSSH «private»-----\n«b70»\n«b70»\n«b20»\n-----END OPENSSH «private»-----",
    "pem": "-----BEGIN RSA «private»-----\n«b64»\n«b64»\n«b10»==\n-----END RSA «private»-----",
    "pem_cut": "-----BEGIN EC «private»-----\n«b64»\n«b64»",
    "pem_escaped": r"-----BEGIN «private»-----\n«b64»\n«b64»\n-----END «private»-----\n",
    "phrase": "«word»-«word»-«word»-«word»",
    "pin": "«digit4»",
    "private": "PRIVATE KEY",
    "pypi": "pypi-AgEIcHlwaS5vcmc«urlsafe80»",
    "recovery": "«digit6»-«digit6»-«digit6»-«digit6»-«digit6»-«digit6»",
    "seed": " ".join(["«word»"] * 12),
    "sendgrid": "SG.«urlsafe22».«urlsafe43»",
    "shopify": "shpat_«hex32»",
    "slack": "xoxb-«digit12»-«digit13»-«alnum24»",
    "spaced": "«word» «word» «word» «word»",
    "stripe": "sk_live_«alnum24»",
    "stripe_webhook": "whsec_«alnum32»",
    "telegram": "«digit10»:AA«urlsafe33»",
    "uuid": "«hex8»-«hex4»-«hex4»-«hex4»-«hex12»",
    "vault": "hvs.«alnum24»",
}
SYMBOLS = {
    "wild": string.punctuation,
    "password": "!#$%&()*+,-./:;<=>?@[]^_{|}~",
    "urlpassword": "!$*+-_.~@",
}
SLOT = re.compile("«([^»]+)»")


def make_secret(kind: str, draw: random.Random) -> str:
    if kind in FORMATS:
        return SLOT.sub(lambda slot: make_secret(slot[1], draw), FORMATS[kind])
    if sized := re.fullmatch(r"([a-z]+)(\d+)", kind):
        return "".join(draw.choices(ALPHABETS[sized[1]], k=int(sized[2])))
    if kind == "word":
        return draw.choice(WORDS)
    if kind == "basic":
        return base64.b64encode(f"admin:{chosen_password(draw)}".encode()).decode()
    if kind in ("card", "card_spaced", "amex"):
        number = card_number(*(("37", 15) if kind == "amex" else (draw.choice(["4", "52", "62"]), 16)), draw)
        return " ".join(re.findall("....", number)) if kind == "card_spaced" else number
    if kind == "simple" or (kind != "wild" and draw.random() < 0.3):
        return chosen_password(draw)
    return "".join(draw.choices(ALPHANUMERIC + SYMBOLS[kind], k=draw.randint(8, 24)))


def chosen_password(draw: random.Random) -> str:
    """A password as people make them up."""
    word, other, number = draw.choice(WORDS), draw.choice(WORDS), draw.randint(1, 2025)
    leet = word.title().translate(str.maketrans("aeio", "@310"))
    shapes = [f"{word}{number}", f"{word.title()}{number}!", f"{word.title()}@{number}", f"{leet}{number}"]
    shapes += [f"{word.title()}{other.title()}{number}", f"{word}_{number}", make_secret("alnum10", draw)]
    return draw.choice(shapes)


def card_number(prefix: str, length: int, draw: random.Random) -> str:
    body = prefix + make_secret(f"digit{length - len(prefix) - 1}", draw)
    total = sum(sum(divmod(int(digit) * (2 - place % 2), 10)) for place, digit in enumerate(reversed(body)))
    return f"{body}{-total % 10}"


def read_part(name: str, part: str) -> list[str]:
    lines = (shipped("data") / f"masking-{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [row["text"] for row in map(json.loads, lines) if row["part"] == part]


def pasted(template: str) -> Iterator[tuple[str, list[str]]]:
    """The template filled in several times, each time with the secrets that it then holds."""
    draw = random.Random(template)
    for _ in range(DRAWS):
        parts = SLOT.split(template)
        parts[1::2] = [make_secret(kind, draw) for kind in parts[1::2]]
        yield "".join(parts), parts[1::2]


def leaks(template: str, text: str, secrets: list[str]) -> bool:
    """Whether masking leaves any three characters in a row of a secret."""
    masked, frame = mask_secrets(text), SLOT.sub("[secret]", template)
    pieces = (secret[start : start + 3] for secret in secrets for start in range(len(secret) - 2))
    return any(masked.count(piece) > frame.count(piece) for piece in pieces)


def failures(part: str) -> dict[str, tuple[list[str], int]]:
    """For each list, the texts that masking gets wrong, and the number tried."""
    templates, ordinary = read_part("credentials", part), read_part("ordinary", part)
    leaked = [case[0] for template in templates for case in pasted(template) if leaks(template, *case)]
    changed = [text for text in ordinary if mask_secrets(text) != text]
    return {
        "credentials masked": (leaked, DRAWS * len(templates)),
        "ordinary texts unchanged": (changed, len(ordinary)),
    }


def show_changes(folder: Path) -> None:
    """Prints each line of Python source under `folder` that masking changes."""
    lines = changed = 0
    for path in sorted(set(folder.rglob("*.py")) - set(folder.glob("site-packages/**/*.py"))):
        source = path.read_text(encoding="utf-8", errors="replace")
        lines += source.count("\n")
        for line in sorted(set(source.split("\n")) - set(mask_secrets(source).split("\n"))):
            changed += 1
            print(f"{path.relative_to(folder)}: {line.strip()[:150]}")
    print(f"{changed} of {lines} lines changed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--source", type=Path, metavar="DIR", help="list what it changes in Python files")
    arguments = parser.parse_args()
    if arguments.source:
        show_changes(arguments.source)
        return
    for name, (wrong, tried) in failures(arguments.part).items():
        print(f"{name}: {tried - len(wrong)} of {tried} ({1 - len(wrong) / tried:.1%})")
        for text in wrong if arguments.part != "test" else []:
            print(f"    {text!r} -> {mask_secrets(text)!r}")


if __name__ == "__main__":
    main()

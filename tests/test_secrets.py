import random
import runpy
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.language.secrets import mask_secrets
from memlab.paths import shipped

# Credentials are put together here so that secret scanners find none in the repository.
RANDOM = "a1B2c3D4e5F6g7H8i9J0" * 2
HEX = "9f86d081884c7d65" * 2
KEYS = [
    "sk-" + RANDOM,
    "sk-" + "proj-" + RANDOM,
    "sk-" + "ant-api03-" + RANDOM + "_-x",
    "sk" + "_live_" + RANDOM[:24],
    "ghp" + "_" + RANDOM[:36],
    "github" + "_pat_" + RANDOM,
    "glpat" + "-" + RANDOM[:20],
    "hf" + "_" + RANDOM[:34],
    "xoxb" + "-1234567890-" + RANDOM[:24],
    "AKIA" + "ABCDEFGH12345678",
    "AIza" + RANDOM[:35],
    "eyJ" + RANDOM[:17] + ".eyJ" + RANDOM + "." + RANDOM,
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("frame", ["{}", "Try {}, then restart.", "用这个{}试试", 'OPENAI_API_KEY="{}"'])
def test_keys_are_known_by_their_format(key, frame):
    assert mask_secrets(frame.format(key)) == frame.format("[secret]")


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("postgres://app:{}@db.example.com:5432/main", "s3cr@t"),
        ("redis://:{}@cache/0", "plainword"),
        ("Authorization: Bearer {}", RANDOM),
        ("authorization: Basic {}", "dXNlcjpwYXNz"),
        ("curl -u ana:{} example.com", "opensesame"),
        ("example.com/v1?token={}&page=2", RANDOM),
        ("DB_PASSWORD={}\nDB_PORT=5432", "swordfish"),
        ("password={}", "correct_horse"),
        ("password: {}", "swordfish"),
        ("mysql --password {} main", "swordfish"),
        ("mysql -uroot -p{} main", "swordfish"),
        ("the wifi pw is {}", "Tr0ub4dor3"),
        ('{{"api_key": "{}", "n": 2}}', "abcdef"),
        ("aws_secret_access_key = {}", "wJalr/K7MDENG+" + RANDOM[:26]),
        ("connect(password='{}')", "two words"),
        ("My password is {}.", "swordfish"),
        ("my wifi password is {} if you need it", "Tr0ub4dor&3"),
        ("the password for my bank is {}", "hunter2!"),
        ("the password is {}", "p@ss;w0rd,x"),
        ("I changed my password to {}", "Winter2024"),
        ("my API key is {}", RANDOM[:16]),
        ("my PIN is {}", "4821"),
        ("我的密码是{}，别告诉别人", "abc12345"),
        ("密码：{}", "884213"),
        ("密码还是{}", "abc12345"),
        ("密碼是{}", "abc12345"),
        ("DB_PASSWORD={}", "Xk9(mQ2!vLp"),
        ("AZURE_OPENAI_KEY={}", HEX),
        ("SECRET_KEY_BASE={}", HEX * 4),
        ("https://example.com/v1/now?key={}&q=Oslo", HEX),
        ("my password is {}", "butterfly"),
        ("Password:\n{}", "Winter2024!"),
        ("<password>{}</password>", "butterfly"),
        ("- name: DB_PASSWORD\n  value: {}", "butterfly"),
        ("CREATE USER 'app'@'%' IDENTIFIED BY '{}';", "butterfly"),
        ("docker login -u ci -p {} registry.example.com", "Xk9(mQ2!vLp"),
        ('{{"note":"' + "a long line " * 30 + '","user":"kim","password":"{}"}}', "Winter2024!"),
        ("{} is my password", "Winter2024!"),
        ("DB_PASSWORD={}", "a1!" * 200),
        ("key:\n{}\nthanks", f"{BEGIN}\n{RANDOM}\n{RANDOM}==\n{END}"),
        ("{}\nis cut off", f"{BEGIN}\n{RANDOM}\n{RANDOM}"),
    ],
)
def test_secrets_are_known_by_what_is_beside_them(frame, secret):
    masked = mask_secrets(frame.format(secret))
    assert masked == frame.format("[secret]")
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256: " + "3b" * 32,
        "id 123e4567-e89b-12d3-a456-426614174000, order ORD-2024-889213",
        "write to ana@example.com or call +44 7700 900123",
        "https://example.com:8080/users/@ana and ssh://git@example.com/repo",
        "token = get_token()",
        "mysql -u root -p main, after a pw reset",
        "max_tokens=5, eos_token='</s>', pad_token = tokenizer.eos_token",
        "password = os.environ['DB_PASSWORD']",
        "login(user=user, password=password)",
        "def login(password: str, api_key: str | None = None):",
        "if password == other: pass",
        "password=${DB_PASSWORD} api_key=<your key>",
        "my password is too short",
        "My password is wrong. The password is expired.",
        "the password is 12 characters long",
        "I forgot the password to Gmail.",
        "The secret is patience, and the key is practice.",
        "the bearer of bad news",
        "task-management-system-for-teams-2024 and sk-learn-compatible-estimators",
        "我的密码是8位的，密码是什么来着",
        "low_pass = 0.25",
        "user.password = hashedPassword;",
        "password: SecretStr",
        "$password = $_POST['password'];",
        'print("Password:", user.name)',
        "mysql failed, so gcc -pthread x.c",
        "The secret is 10-minute naps.",
        "密码是base64编码的",
        "whoami(token=token).name",
        "order 4111 1111 1111 1111 has shipped",
        "my card is 4111 1111 1111 1112",
    ],
)
def test_ordinary_text_survives(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    "frame", ["My card is {}, exp 08/27, CVV {}", "{} 08/27 {}", "卡号{}，安全码{}", "{} {}"]
)
@pytest.mark.parametrize("number", ["4111111111111111", "5500 0055 5555 5559", "3782 822463 10005"])
def test_a_card_number_and_its_code_are_masked(frame, number):
    assert mask_secrets(frame.format(number, "737")) == frame.format("[secret]", "[secret]")


def test_random_passwords_are_masked_whole_whatever_their_punctuation():
    draw, characters = random.Random(0), string.ascii_letters + string.digits + string.punctuation
    lines = [f"DB_PASSWORD={''.join(draw.choices(characters, k=draw.randint(8, 24)))}" for _ in range(300)]
    assert sum(mask_secrets(line) == "DB_PASSWORD=[secret]" for line in lines) >= 297


def test_the_lists_that_the_rules_were_written_against_stay_right():
    failures = runpy.run_path(str(shipped("eval") / "scripts" / "masking_errors.py"))["failures"]("dev")
    leaked, tried = failures["credentials masked"]
    assert len(leaked) <= 0.01 * tried
    assert failures["ordinary texts unchanged"][0] == []


PIECES = [
    "password",
    "token",
    "api_key",
    "密码",
    "是",
    " is ",
    "=",
    ":",
    " ",
    '"',
    "://",
    "@",
    ".",
    "bearer ",
    "x9",
    "\n",
    "'",
    " -p",
    "[secret]",
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, *KEYS[:2], RANDOM, BEGIN, END]) | st.text(max_size=2), max_size=10))
def test_masking_twice_changes_nothing_more(pieces):
    masked = mask_secrets("".join(pieces))
    assert mask_secrets(masked) == masked

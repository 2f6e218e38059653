"""Every credential here is made up, and built from pieces so that no scanner takes it for a real one."""

import pytest

from pi_session_memory.text.masking import MASK, mask, mask_argument

BODY = "q8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0Ga8U"
HEX = "9fceb02d0ae598e95dc970b74767f19372d61af8"
UUID = "3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9b2c"


@pytest.mark.parametrize(
    ("frame", "secret"),
    [
        ("use {} for the push", "ghp_" + BODY),
        ("key {}.", "sk-ant-" + "api03-" + BODY.lower()),
        ("id {}", "AKIA" + "Q8ZR2LW0VX7NC4TB"),
        ("hook {}", "xoxb-" + "1234567890-abcdefghij"),
        ("jwt {}", "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
        ("try it with {} then", BODY),
        ("DB_PASSWORD={}\nDB_HOST=kiln", "plainword"),
        ("DB_PASSWORD={}\r\n", "p@ss(w0rd)!#"),
        ("export STRIPE_KEY='{}'", "abc-def-2024"),
        ("SESSION_SECRET={}", HEX),
        ("DB_PASSWORD_PROD={}", "plainword"),
        ("API_KEY_2={}", HEX),
        ("GITHUB_TOKEN_CI={}", "plainword"),
        *[
            ("DB_PASSWORD={}", value)
            for value in ("Xk9[pq2!zz", "Tr0ub(4dor", "$ecr3tP4ss!", "blue.horse.staple", "abc'def123")
        ],
        *[(name + "={}", "plainword") for name in ("DB_PW", "PASS", "DBPASS", "GH_PAT")],
        ("Server=db;Pwd={};Database=orders", "s3cret1"),
        ("The password for staging: {}", "s3cretpw1"),
        ("token for staging: {}", HEX),
        ("the password was {} then", "s3cretpw1"),
        ("**Password:** {}", "s3cretpw1"),
        ("password：{}", "s3cretpw1"),
        ("Password:\n{}\nthanks", "s3cretpw1"),
        ("\x1b[1mpassword\x1b[0m: {}", "s3cretpw1"),
        ('password: str = "{}"', "opensesame"),
        ("define('DB_PASSWORD', '{}')", "opensesame"),
        ("<password>{}</password>", "opensesame"),
        ("- name: DB_PASSWORD\n  value: {}", "opensesame"),
        ("CREATE USER app IDENTIFIED BY '{}';", "opensesame"),
        ("password: {} # prod", "Summer!Rain"),
        ("Authorization: Basic {}", "dXNlcjpwYXNz"),
        ("Cookie: a=1; sessionid={}", HEX[:32]),
        ("https://{}@host.test/repo", HEX),
        ("amqp://bob:{}@host.test", "%40bcdefg"),
        ("sshpass -p {} ssh host", "opensesame"),
        ("docker login -u me -p {}", "opensesame"),
        ("redis-cli -h host -a {}", "opensesame"),
        ("curl host \\\n  -u admin:{}", "opensesame"),
        ("SERVICE_TOKEN={}", UUID),
        ("token={} is long", "ab12-" * 60 + "tail9"),
        ("the API key is {}", HEX),
        ('{{"client_secret": "{}", "a": 1}}', "opensesame"),
        ('{{\\"apiKey\\":\\"{}\\"}}', "opensesame"),
        ("  password: {}\n  user: app", "opensesame"),
        ("postgres://app:{}@db.test/app", "s3cr@t"),
        ("curl -H 'Authorization: Bearer {}' host", "abc123def456"),
        ("curl -u admin:{} host", "opensesame"),
        ("mysql -u root -p{} shop", "opensesame"),
        ("deploy --password {} --force", "hunter22"),
        ("https://host.test/a?access_token={}", "abc123def456ghi"),
        ("my password is {}, thanks", "hunter2!"),
        ("the api token for staging is {}", "tok_9f8e7d6c5b4a3210"),
        (
            "-----BEGIN OPENSSH PRIVATE" + " KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
            "aaaabbbbcccc\nddddeeeeffff",
        ),
    ],
)
def test_a_credential_is_masked(frame, secret):
    masked = mask(frame.format(secret))
    assert MASK in masked
    assert secret[-5:] not in masked
    assert secret[:5] not in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        f"commit {HEX} on main",
        f"request {UUID} failed",
        f"the cache key is {HEX}",
        f"sha256:{HEX}{HEX[:24]}",
        f'"integrity": "sha512-{BODY}=="',
        "max_tokens=4096 and token: string;",
        "password = os.environ['DB_PASSWORD']",
        "API_KEY=$OPENAI_API_KEY",
        "const token = await getToken2fa(user)",
        "requested_token_type=urn:ietf:params:oauth:token-type:jwt",
        "the password is wrong",
        "CACHE_KEY=user_profile SORT_KEY=created_at MAX_TOKEN=128000 USE_AUTH=enabled",
        "PWD=/srv/app API_KEY_FILE=key.txt",
        'PRIMARY_KEY = "account_id"',
        "key: ledger_ref_2024 and the cache key is build_linux_x64_v20",
        "Unexpected token 'utf8mb4_0900_ai_ci'",
        f"fix: refresh token {HEX}",
        f"sessionId: {UUID}",
        "connect(password=password)\nself.password = password\npassword: SecretStr\nhas_password: yes",
        'fields = ["password", "email"]',
        "password:\n  required: true",
        "mysql shop; find . -print",
        '{"token_type":"Bearer","expires_in":0} from the authorization server\'s body',
        "http://localhost:3000?email=a@b.test",
        "packages/codingAgent/src/UserMessageSelectorV2Component.ts",
        "task-runner-for-the-nightly-export-2024",
        "git@host.test:team/repo.git and http://localhost:7450/a@b",
        "缓存目录改到 /srv/tmp",
    ],
)
def test_an_ordinary_value_stays_whole(text):
    assert mask(text) == text


def test_a_mask_ends_with_its_value():
    assert (
        mask("Password=abc123;Port=1433 ?token=abc123def456&page=2")
        == f"Password={MASK};Port=1433 ?token={MASK}&page=2"
    )


def test_a_tool_argument_is_known_by_its_name():
    assert (mask_argument("password", "opensesame"), mask_argument("path", "opensesame")) == (MASK, "opensesame")

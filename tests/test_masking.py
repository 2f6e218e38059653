"""Every credential here is made up, and built from pieces so that no scanner takes it for a real one."""

import random
import re
import string
from itertools import pairwise

import pytest

from pi_session_memory.text.masking import MASK, mask, mask_argument, secret_spans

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


# One form a line. § stands for a random password, ¤ for 32 hex digits, ⏎ for a line break; ⟦...⟧ is a secret as given.
PASTED = r"""
spring.datasource.password=§
java -Djavax.net.ssl.keyStorePassword=§ -jar app.jar
keytool -list -keystore release.jks -storepass §
storePassword "§"
//registry.example.test/:_authToken=¤
[client]⏎user = backup⏎password = §⏎host = db
ENV ADMIN_PASSWORD §
docker run -e MYSQL_ROOT_PASSWORD=§ -d mysql:8
kubectl create secret generic db --from-literal=password='§' -n prod
helm install pg bitnami/postgresql --set auth.postgresPassword=§
Environment="SMTP_PASS=§"
$env:SQL_PASSWORD = '§'
$cred = ConvertTo-SecureString '§' -AsPlainText -Force
set -gx OPENWEATHER_APPID_KEY ¤
heroku config:set SECRET_KEY_BASE=¤¤
gh secret set DEPLOY_TOKEN --body "¤"
az login --service-principal -u 1234 -p '§' --tenant corp
vault kv put secret/app db_pass='§'
'password' => env('DB_PASSWORD', '§'),
$db = new PDO('mysql:host=localhost;dbname=shop', 'root', '§');
$link = mysqli_connect("localhost", "shop", "§", "shop");
DriverManager.getConnection(url, "scott", "§");
ENV.fetch("REDIS_PASSWORD") { "§" }
config :app, Repo, username: "postgres", password: "§", pool_size: 10
const pw = process.env.ADMIN_PW ?? '§';
let password = String::from("§");
#define WIFI_PASS "§"
const char* password = "§";
WiFi.begin("HomeNet", "§");
private static final String API_SECRET = "¤";
val token: String = "¤"
smtp.login("alerts@example.test", "§")
await page.getByLabel('Password').fill('§');
cy.get('#password').type('§')
<input type="password" name="pw" value="§">
<Resource name="jdbc/app" username="app" password="§" maxTotal="20"/>
<key>APIToken</key>⏎<string>¤</string>
<wsse:Password Type="PasswordText">§</wsse:Password>
ALTER USER 'app'@'%' IDENTIFIED WITH mysql_native_password BY '§';
CREATE LOGIN etl WITH PASSWORD = N'§';
INSERT INTO users (email, password, role) VALUES ('a@b.test', '§', 'admin');
db.createUser({user: "ops", pwd: "§", roles: ["root"]})
127.0.0.1:6379> AUTH §
ACL SETUSER worker on >§ ~* +@all
redis://:§@cache.internal:6379/0
jdbc:sqlserver://db:1433;user=sa;password=§;encrypt=true
host=db port=5432 user=app password=§ sslmode=require
DefaultEndpointsProtocol=https;AccountName=logs;AccountKey=¤¤==;EndpointSuffix=core.windows.net
git clone https://oauth2:¤@gitlab.example.test/team/app.git
SENTRY_DSN=https://¤@o1.ingest.example.test/42
GET /v1/forecast?city=Oslo&appid=¤ HTTP/1.1
https://bucket.s3.example.test/a.zip?X-Amz-Expires=300&X-Amz-Signature=¤¤
otpauth://totp/Acme:bob?secret=⟦JBSWY3DPEHPK3PXQ⟧&issuer=Acme
curl -d 'grant_type=password&username=bob&password=§' https://id.example.test
> PRIVATE-TOKEN: ¤
Ocp-Apim-Subscription-Key: ¤
< Set-Cookie: connect.sid=s%3A¤; Path=/; HttpOnly
req.Header.Set("X-Auth-Token", "¤")
headers["Authorization"] = "Bearer " + "¤"
Proxy-Authorization: Basic ⟦Ym9iOmh1bnRlcjI=⟧
wget --ftp-user=bob --ftp-password='§' ftp://files.example.test/a
ldapsearch -x -D cn=admin,dc=corp -w '§' -b dc=corp
smbclient //nas/share -U 'bob%§'
echo 'deploy:§' | sudo chpasswd
sudo -S apt update <<< '§'
openssl pkcs12 -export -out a.p12 -passout 'pass:§'
nmcli dev wifi connect Office password '§'
mysqladmin -u root password '§'
xfreerdp /v:10.0.0.4 /u:bob /p:§
ansible_become_pass: "§"
username admin privilege 15 secret 0 §
PresharedKey = ⟦kq8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0Ga8U+w2E1o=⟧
bindpw §
Initial Root Token: ¤
A temporary password is generated for root@localhost: §
Using generated security password: ⟦3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9b2c⟧
| Service | User | Password |⏎|---|---|---|⏎| Grafana | admin | § |
email,password,plan⏎ann@example.test,§,pro
I reset the admin password to § so try again
you can log in with admin / § on staging
creds are deploy:§
use § as the password
here's the key: ¤
ssh root@10.0.0.7 (pw §)
wifi password is "⟦purple monkey dishwasher⟧"
my token, in case you need it: ¤
パスワードは§です
Das Passwort lautet §
DB_PASSWORD="⟦it's a long one 42⟧"
-  "smtpPassword": "old",⏎+  "smtpPassword": "§",
.env.production:14:MAILGUN_KEY=¤
Settings(debug=False, db_password='§', port=80)
{:db {:user "app" :password "§"}}
parser.add_argument("--api-key", default="¤")
password: ⟦Winter2026!⟧
password: ⟦correct-horse-battery⟧
    password: ⟦blue.horse.staple⟧
PASSWORD: ⟦sunflower⟧
password = ⟦sunflower⟧
Username: bob⏎Password: ⟦sunflower⟧
user: bob pass: ⟦hunter22⟧
login bob, password ⟦Summer-2024⟧
the db password is "⟦sunflower⟧"
my password is ⟦swordfish⟧.
pwd: §
DB_PASS: §
PASS=§
PGPASSWORD=§ psql -h db
PGPASSWORD=⟦sunflower⟧ psql -h db
export TOKEN=¤
token = "¤"
jwt_secret: ⟦my-very-own-thing⟧
secret: '⟦keyboard cat⟧'
secret: §
secret_key = '⟦django-insecure-k3$9x(abc)#z1⟧'
apiKey: ¤
api-key ¤
--token ¤
--token=⟦3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9b2c⟧
HEROKU_API_KEY=⟦3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9b2c⟧
key = "¤"
https://maps.example.test/api?key=¤&q=x
data:⏎  password: ⟦c3VwZXJzZWNyZXQ=⟧
{"auths":{"r.test":{"auth":"⟦Ym9iOmh1bnRlcjI=⟧"}}}
{⏎  "name": "DB_PASSWORD",⏎  "value": "§"⏎}
{"value": "§", "name": "DB_PASSWORD"}
{"ParameterKey":"DBPassword","ParameterValue":"§"}
ParameterKey=DBPassword,ParameterValue=§
variable "db_password" {⏎  type = string⏎  description = "The password"⏎  sensitive = true⏎  default = "§"⏎}
<property name="password" value="§"/>
<property name="hibernate.connection.password">§</property>
@Value("${db.password:§}")
os.environ["API_KEY"] = "¤"
os.environ.get("SECRET_KEY") or "§"
password: >-⏎  §
password =⏎    "§";
mongodb+srv://u:§@c0.example.test/db
mysql -h db -uroot -p'§'
mysql --password=§
docker login --username bob --password §
curl --user "bob:§" x
curl -u ¤: https://api.example.test
sshpass -p '§' scp a b:
htpasswd -bc .htpasswd bob §
HTTPBasicAuth('bob', '§')
new NetworkCredential("bob", "§")
r.SetBasicAuth("bob", "§")
Password => "§"
SecretString: '{"username":"a","password":"§"}'
"SecretString": "§"
Enter password: §
Password for user bob: §
Cookie: remember_token=¤
X-Hub-Signature-Secret: ¤
jwt.sign({id: 1}, '§')
Bearer ¤
PIN: ⟦483920⟧
API_KEYS=¤,¤
api_keys:⏎  - ¤⏎  - ¤
password -> §
password - §
**Password**: `§`
postgres://app:⟦password123⟧@localhost/x
postgres://app:⟦1234/abcXY⟧@db/x
bob:§@db.internal:5432
aws configure set aws_secret_access_key ¤
"""
ORDINARY = r"""
password_min_length: 12
PASSWORD_HASHER=argon2id
PasswordAuthentication no
passwordSecretRef:⏎  name: db-login-v3⏎  key: password
secretName: wildcard-tls-2026
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_db_password }}"
DB_PASSWORD=$(cat /run/secrets/db)
export API_KEY="<paste your key>"
password = getpass.getpass("Password: ")
const { password, token } = req.body;
password: Mapped[str] = mapped_column(String(128))
Password string `json:"password" validate:"required,min=8"`
password VARCHAR(255) NOT NULL,
if (password !== confirmPassword) {
  --password TEXT   Password for the registry
FATAL:  password authentication failed for user "app_rw2"
Access denied for user 'root'@'localhost' (using password: YES)
The password is hashed with PBKDF2-SHA256 before storage.
The token is valid for 3600s.
"passwordLabel": "Mot de passe"
"password": "Enter your password"
PASS src/auth/token.test.ts (5.2s)
tests/test_login.py::test_bad_password PASSED [ 40%]
ok  	example.test/app/internal/auth	0.412s
"jsonwebtoken": "^9.0.2",
"js-tokens": "4.0.0-beta1"
prompt_tokens: 18234, completion_tokens: 512
tokenizer: cl100k_base
key: ${{ runner.os }}-node20-${{ hashFiles('package-lock.json') }}
Idempotency-Key: 3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a9b2c
KMS_KEY_ID=1234abcd-12ab-34cd-56ef-1234567890ab
duplicate key value violates unique constraint "users_email_key1"
Server host key: ssh-ed25519 SHA256:q8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0Ga8UxxQ2w1E
docker run -u 1000:1000 -p 8080:80 nginx:1.27
ssh -p 2222 deploy@build2.example.test
mysql -u root -p shop_2026
image: registry.example.test:5000/app@sha256:9fceb02d0ae598e95dc970b74767f193
npm i @types/node@22.1.0 alias@npm:lodash@4.17.21
GOOGLE_APPLICATION_CREDENTIALS=./keys/sa-prod2.json
auth: oauth2-proxy
tool call toolu_01Q8zr2Lw0Vx7Nc4Tb9Ke1Hs failed
second pass: 1024x768 done
session: 2026-03-01T10:22:31Z
=== RUN   TestPassword/empty⏎--- FAIL: TestPassword (0.01s)
PASS: test_login_2fa
PASS=12 FAIL=0
pass: 41, fail: 2
password: string;
password?: string
  password: hashedPassword,
password = request.form["password"]
password: req.body.password
password: required|min:8
password: ['required', 'min:8']
"password": "Password is too short"
"password": "••••••••"
password: null
Password: (leave blank)
password: at least 8 chars
reset_password: /account/reset
"forgotPassword": "Forgot password?"
"changePassword": "Change"
showPassword: toggle
The password is required.
The password is case-sensitive
password is incorrect
rotate the password to v2 format
secret: my-app-secret
secret/db-creds-v2 created
kubectl get secret app-tls-2026 -o yaml
SECRET_NAME=prod/db/main
TOKEN_URL=https://id.example.test/token
CSRF_TOKEN_HEADER=X-CSRF
key: user:1234:profile
key={item.id}
STORAGE_KEY = "app.settings.v2"
REDIS_KEY=jobs:queue:2026
SSH_KEY=~/.ssh/id_ed25519
ssh_key: id_ed25519
PUBLIC_KEY=q8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0Ga8U
private_key = load_pem(data)
api_key = settings.api_key
token: IDENT
token=NUMBER_LITERAL
START_TOKEN = "<s>"
API_TOKEN=
DB_PASSWORD=⏎DB_HOST=db2.internal
password:⏎  minLength: 8
Author: bob2024 <bob@example.test>
auth: Auth0Client
Authorization: Bearer $TOKEN
credentials: 'same-origin'
mkdir -p build/x86_64 && cp -p a b
psql -U app -p 5433 -h db
tar -cP -f a.tar
git log -p HEAD~2
date -u +%H:%M
password_hash = bcrypt.hash(pw, 12)
https://www.youtube.com/watch?v=dQw4w9WgXcQ
bypass=enabled2 compass: north42
passport: AB1234567
/etc/passwd: root:x:0:0
passwd: password updated successfully
self.client = connect(token=token).session
READ_KEYS = ("name", "size")
HOST_PAT = r"(?:[a-z0-9]+)"
print(f"password={password!r}")
src="data:image/png;base64,iVBORw0KGgoq8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0/q8Zr2Lw0Vx7Nc4Tb9Ke1Hs6Yd3Mf5Pj0"
"""


def forms(block):
    return [line.replace("⏎", "\n") for line in block.strip().splitlines()]


def filled(form, rng):
    """A form with its blanks filled, and the secret in it."""
    password = [
        *rng.choices(string.ascii_letters, k=9),
        *rng.choices(string.digits, k=3),
        *rng.choices("(;#$!%*^", k=2),
    ]
    rng.shuffle(password)
    blanks = {"§": "Kq" + "".join(password) + "7z", "¤": f"{rng.getrandbits(128):032x}"}
    given = re.search("⟦(.*)⟧", form)
    secret = given[1] if given else blanks["§" if "§" in form else "¤"]
    return form.translate(str.maketrans({**blanks, "⟦": "", "⟧": ""})), secret


@pytest.mark.parametrize("form", forms(PASTED))
def test_no_part_of_a_pasted_secret_is_left(form):
    rng = random.Random(1)
    for _ in range(10):
        text, secret = filled(form, rng)
        masked = mask(text)
        assert not any(secret[start : start + 6] in masked for start in range(len(secret) - 5)), masked


@pytest.mark.parametrize("text", forms(ORDINARY))
def test_what_only_looks_like_a_secret_stays(text):
    assert mask(text) == text


def test_spans_are_the_values_alone_whatever_the_script():
    text = "İ 缓存 😀 password=hunter22 then curl -u bob:opensesame host"
    assert [text[start:end] for start, end in secret_spans(text)] == ["hunter22", "opensesame"]


def test_spans_are_ordered_and_masking_twice_changes_nothing():
    rng = random.Random(2)
    texts = [filled(form, rng)[0] for form in forms(PASTED)] + forms(ORDINARY)
    for _ in range(1500):
        text = rng.choice(["", " ", "\n", ","]).join(part[rng.randrange(4) :] for part in rng.sample(texts, 4))
        edges = [edge for span in secret_spans(text) for edge in span]
        assert all(first < second for first, second in pairwise([-1, *edges, len(text) + 1]))
        assert mask(mask(text)) == mask(text)


def test_a_value_that_masking_brings_within_reach_is_masked_at_once():
    text = f"curl -H 'X-Api-Key: {BODY * 20}' -u bob:opensesame host"
    assert mask(text) == f"curl -H 'X-Api-Key: {MASK}' -u bob:{MASK} host"


@pytest.mark.parametrize("unit", ["password ", "password=", 'token: "', "://a:", "eyJ", "aB3/", " -p", "a,password\n"])
def test_a_secret_is_found_after_a_flood_of_near_misses(unit):
    assert mask(unit * 5000 + "\n\nDB_PASSWORD=opensesame").endswith(f"DB_PASSWORD={MASK}")

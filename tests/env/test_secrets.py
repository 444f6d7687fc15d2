"""A secret in a user's files reaches neither an agent nor a record. Every one here is made up."""

import pytest

from lost_update_env import BASELINES, TIERS, Options, run_script
from lost_update_env.generate.own_files.library import read_library
from support.own_files import asked, folder_with, started

WORD = "hunter2pony"
RANDOM = "Zk3v9QpL7xTn2RbW8sYc5JdH0gFa6MeU"
FILES = [
    ("prod.env", "PORT=80\nAPI_TOKEN=@\n"),
    ("prod.env", 'PORT=80\nexport DB_PASSWORD_PROD="two words @"\n# OLD_SECRET=@\n'),
    ("prod.env", "PORT=80\nDATABASE_URL=postgres://app:@@db.local/app\n".replace("@@", "@{at}")),
    ("a.yaml", "port: 80\npassword: @\n"),
    ("a.yaml", "port: 80\npassword: two words @  # c\nagain: {apiKey: @, n: 1}\n"),
    ("a.yaml", "port: 80\nclientSecret: |\n  first line\n  @\n"),
    ("a.yaml", "port: 80\npassword: &p @\nother: *p\n"),
    ("a.yaml", "port: 80\nenv:\n  - name: DB_PASSWORD\n    value: @\n"),
    ("a.yaml", "port: 80\nenvironment:\n  - MYSQL_ROOT_PASSWORD=@\n"),
    ("a.yaml", "port: 80\n---\nkind: Secret\nstringData:\n  anything: @\n"),
    ("a.yaml", "port: 80\ntokens:\n  - @\nrun: login --password @\n"),
    ("a.json", '{"port": 80, "auth": {"accessToken": "@"}, "headers": {"Authorization": "Bearer @"}}'),
    ("a.toml", 'port = 80\n[secrets]\ndb = "@"\n'),
    ("a.ini", "[db]\nport = 80\npasswd = @\n"),
    ("a.py", 'PORT = 80\n\n\ndef f(token):\n    key = token\n    return connect(password="@")  # pwd: @\n'),
    ("a.js", "const PORT = 80;\nconst apiKey = '@';\n"),
    ("a.csv", "user,n,password\nzoe,1,@\n"),
    ("a.md", "# Notes\n\n- Port: 80\n- **Password:** `@`\n\n| Name | Value |\n|---|---|\n| API key | @ |\n"),
    ("a.md", "# Notes\n\nThe password is @ for now.\n"),
    ("a.md", "- Password for db: @\n\n| Service | Password |\n|---|---|\n| db | x@ |\n"),
    ("a.env", "PORT=80\nAPI_TOKEN_GITHUB=@\nSECRET_KEY_PROD_EU=x@\nDB_PASSWORD=!y@\nURL=pg://u:a/z@{at}h/db\n"),
    ("a.yaml", "n: 1\npassword_admin: @\ntokens:\n  github: x@\n# password: !y@\nu: https://zzzzzz@{at}h/a\n"),
    ("a.py", "N = 1\n\n\ndef f():\n    PASSWORD = b'@'\n    SECRET = '''x@'''\n"),
    ("a.csv", "password,n\n@,1\n"),
    ("a.env", "PORT=80\nDB_PASSWORD=two words @\n"),
    ("a.py", 'import os\n\nP = os.environ.get("DB_PASSWORD", "@")\n'),
    ("a.js", 'const PORT = 80;\nconst p = process.env.DB_PASSWORD || "@";\nconst password = `x@`;\n'),
    ("a.tf", 'variable "db_password" {\n  default = "@"\n}\n'),
    ("a.xml", "<db>\n<password>@</password>\n</db>\n"),
    ("a.yaml", 'n: 1\nargs: ["--password", "@"]\na: mysqladmin -px@\nb: curl -u admin:y@ x\nc: ${DB_PASSWORD:-z@}\n'),
]


def shown(folder):
    texts = []
    for tier in TIERS:
        env = started(folder, tier)
        texts += [env.episode.instruction, *map(repr, run_script(BASELINES["oracle"], env)), repr(env.history)]
        assert env.reward == 1
    return " ".join([*texts, read_library(env.episode.options).summary("test")])


@pytest.mark.parametrize(("name", "text"), FILES)
def test_a_named_secret_is_masked_and_the_file_still_plays(tmp_path, name, text):
    everything = shown(folder_with(tmp_path, {name: text.replace("@", WORD).replace("{at}", "@")}))
    assert WORD not in everything
    assert "two words" not in everything
    assert f" in {name}" in everything.rpartition("Masked")[2]


@pytest.mark.parametrize(
    "key",
    [
        "ghp_" + "a1B" * 12,
        "AKIA" + "QWERTY23" * 2,
        "xoxb-" + "12-34-abcdef",
        "sk-ant-" + RANDOM,
        "0f9e8d7c6b5a4321" * 2,
    ],
)
def test_a_key_is_known_by_its_form(tmp_path, key):
    assert key[-12:] not in shown(folder_with(tmp_path, {"a.yaml": f"port: 80\nplain: {key}\n# use {key} here\n"}))


def test_a_file_with_a_private_key_is_left_out(tmp_path):
    files = {"a.yaml": "n: 1\nk: |\n  -----BEGIN RSA " + "PRIVATE KEY-----\n  abc\n", "b.yaml": "n: 1\n"}
    library = read_library(Options(documents=folder_with(tmp_path, files), all_documents=True))
    assert "Left out a.yaml: it holds a private key" in library.summary("test")


def test_what_is_no_secret_stays(tmp_path):
    text = "max_tokens: 4096\ntoken: ${{ secrets.TOKEN }}\npassword_file: /run/db\n"
    text += "id-token: write\nauthor: Zoe\nkey: cache\n"
    text += "secret_name: db2\ntoken_ttl: 86400\nauth_token_header: X-Auth2\n"
    text += f"tiktoken: ^1.0.2\neos_token_id: 50256\nauth: mend the login\nuses: a/b@{'0f9e8d7c6b' * 4}\n"
    text += "services:\n  db:\n    secrets: [db_password]\nsecrets:\n  db_password:\n    file: ./db.txt\n"
    assert started(folder_with(tmp_path, {"a.yaml": text})).episode.document["text"] == text


def test_a_users_task_is_masked_like_its_file(tmp_path):
    text = f"password: {WORD}\nport: 80\nlast: 1\n"
    for old, new in [
        ("port: 80", "port: 81"),
        (f"{WORD}\nport: 80", f"{WORD}\nport: 81"),
        ("1\n", f"1\ntoken: {WORD}x\n"),
    ]:
        env = asked(tmp_path, "a.yaml", text, old, new, f"Log in with {WORD}, and do it.")
        assert WORD not in shown(env.episode.options.documents)
    with pytest.raises(ValueError, match="this changes only a secret"):
        asked(tmp_path, "a.yaml", text, WORD, "another one")

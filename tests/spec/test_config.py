from pathlib import Path

import pytest

from heddle.settings import Address, Config, Credential, EmbeddedNode, LogSettings, Tls
from heddle.spec.config import load_config, parse_config
from tests.spec.refusals import problem_of, problems_of


@pytest.mark.parametrize("text", ["", "# nothing\n", "{}", "mesos:\nqueues:\napi: {}\n"])
def test_every_key_is_optional(text):
    assert parse_config(text) == Config(state_dir=Path.cwd() / "state")


def test_the_services_settings_are_read_with_paths_from_the_configs_folder(tmp_path):
    for name, content in {"secret": "\ufeffhush\r\n", "ca": "", "cert": "", "key": ""}.items():
        (tmp_path / name).write_text(content, newline="")
    (tmp_path / "heddle.yaml").write_text("""
        mesos:
          master: m1, m2:5051
          ca_file: ca
          role: eng/batch
          principal: p
          secret_file: secret
          agent: {principal: reader, secret: 0123}
          failover_timeout: 1h
          python: /usr/bin/python3.9
          total: {cpus: 8}
        state_dir: var
        store: sqlite:///other.db
        api: {listen: "[::]:0", tls: {cert_file: cert, key_file: key}, submissions_per_second: 0.5}
        public: {listen: "0.0.0.0:0", url: "http://h:1/"}
        run_as: batch
        retention: 2d
        log: {format: json, level: WARNING}
    """)
    config = load_config(tmp_path / "heddle.yaml")
    mesos = config.mesos
    assert (mesos.masters, mesos.scheme) == (("https://m1:5050", "https://m2:5051"), "https")
    assert mesos.credential == mesos.operator_credential == Credential("p", "hush")
    assert mesos.agent_credential == Credential("reader", "0123")
    assert (mesos.role, mesos.failover_timeout, mesos.python) == ("eng/batch", 3600, "/usr/bin/python3.9")
    assert (config.state_dir, config.store) == (tmp_path / "var", f"sqlite:///{tmp_path}/other.db")
    assert (config.api.listen, config.api.tls) == (Address("::", 0), Tls(tmp_path / "cert", tmp_path / "key"))
    assert (config.public.url, config.run_as, config.retention) == ("http://h:1", "batch", 172800)
    assert (config.log, config.policy.total) == (LogSettings("json", "warning"), {"cpus": 8000})


def test_zookeeper():
    mesos = parse_config("mesos:\n  master: zk://u:p@z1:2181, z2:2181/mesos/").mesos
    assert (mesos.zookeeper, mesos.masters, mesos.embedded) == ("zk://u:p@z1:2181,z2:2181/mesos", (), False)


def test_embedded_nodes():
    config = parse_config("embedded: {nodes: [{name: a, rack: r, resources: {cpus: 2}, attributes: {os: 1.10}}]}")
    assert config.embedded_nodes == (EmbeddedNode("a", "r", {"cpus": 2000}, {"os": "1.10"}),)


@pytest.mark.parametrize("api", ["listen: 'localhost:1'", "listen: '[::1]:1'", "listen: 'h:1', behind_proxy: true"])
def test_plain_http_is_allowed_on_loopback_or_behind_a_proxy(api):
    assert parse_config(f"api: {{{api}}}").api.listen.port == 1


def test_files_need_not_exist_offline():
    text = "mesos: {master: m, principal: p, secret_file: absent}"
    assert parse_config(text, offline=True).mesos.credential == Credential("p", "")
    assert problem_of(parse_config, text).key == "mesos.secret_file"


@pytest.mark.parametrize(
    ("text", "key", "said"),
    [
        ("api: {listen: '0.0.0.0:8088'}", "api.listen", "behind_proxy"),
        ("api: {listen: 8088}", "api.listen", "127.0.0.1:8088"),
        ("api: {listen: '127.0.0.1:70000'}", "api.listen", "host and port"),
        ("api: {listen: '127.0.0.1:8089'}", "api.listen", "same address"),
        ("api: {tls: {cert_file: c}}", "api.tls.key_file", "required"),
        ("public: {url: heddle1}", "public.url", "https://"),
        ("mesos: {master: }", "mesos.master", "no value"),
        ("mesos: {master: ''}", "mesos.master", "master1:5050"),
        ("mesos: {master: 'ftp://m'}", "mesos.master", "master1:5050"),
        ("mesos: {master: 'zk://z1:2181'}", "mesos.master", "with the path"),
        ("mesos: {master: [http://a, https://b]}", "mesos.master", "mixes"),
        ("mesos: {master: 'http://a', ca_file: ca}", "mesos.ca_file", "plain http"),
        ("mesos: {principal: p}", "mesos", "`secret`"),
        ("mesos: {role: 'a b'}", "mesos.role", "role"),
        ("{mesos: {master: m}, embedded: {nodes: [{name: a}]}}", "embedded", "no embedded cluster"),
        ("embedded: {nodes: [{name: a}, {name: a}]}", "embedded.nodes", "two nodes"),
        ("store: mysql://db", "store", "postgresql://"),
        ("log: {level: warn}", "log.level", "`warning`"),
        ("partitions: []", "partitions", "heddle import"),
    ],
)
def test_a_bad_setting_is_refused(text, key, said):
    problem = problem_of(parse_config, text)
    assert problem.key == key
    assert said in str(problem)


@pytest.mark.parametrize(
    "text",
    [
        "mesos: {principal: p, secret: x,hunter2}",
        "mesos: {principal: p, secret: [hunter2]}",
        "mesos: {principal: p, secret: *hunter2}",
        "mesos: {principal: p, secret: !hunter2}",
        "mesos: {principal: p, secret: 'hunter2}",
        "mesos: {principal: p, password: hunter2}",
        "mesos: {principal: p, secret_file: hunter2}",
        "mesos: {secret: hunter2}",
        "mesos: {master: 'http://u:hunter2@m'}",
        "mesos: {master: 'zk://u:hunter2@z'}",
        "store: mysql://u:hunter2@db",
        "public: {url: 'http://u:hunter2@h'}",
    ],
)
def test_no_problem_quotes_a_secret(text):
    assert "hunter2" not in repr(problems_of(parse_config, text))


def test_no_repr_shows_a_secret():
    text = "mesos: {master: 'zk://u:hunter2@z/m', principal: p, secret: hunter2}\nstore: postgres://u:hunter2@db/h"
    config = parse_config(text)
    assert config.store == "postgresql://u:hunter2@db/h"
    assert "hunter2" not in repr(config)


def test_agents_never_get_the_frameworks_secret():
    assert parse_config("mesos: {master: 'm:5050', principal: p, secret: hush}").mesos.agent_credential is None

"""A Redis that is too old, may lose data, or has lost it."""

import os
import socketserver
from contextlib import contextmanager
from threading import Thread

import pytest

from saliq.records import signing
from saliq_schemas.errors import SaliqError
from saliq_store import embedded, installation
from saliq_store.signing_keys import replace_signing_key
from tests.support import processes, threads, toys
from tests.support.processes import assert_problem, until


def not_ready(api, words):
    reply = until(lambda: words in (reply := api.get("/readyz")).text and reply)
    assert_problem(reply, 503, "unavailable")


def backup(redis):
    dumps = {key: redis.dump(key) for key in redis.scan_iter("saliq:*") if redis.ttl(key) == -1}
    return {key: dump for key, dump in dumps.items() if dump}


def restore(redis, saved):
    with redis.pipeline() as pipe:
        for key in redis.scan_iter("saliq:*"):
            pipe.delete(key)
        for key, dump in saved.items():
            pipe.restore(key, 0, dump)
        pipe.execute()


def images(cluster):
    return [path.parent.name for path in cluster.files() if path.name == "image"]


@contextmanager
def redis_5():
    """A stand-in that knows no HELLO, and tells its version."""
    info = b"# Server\r\nredis_version:5.0.7\r\naof_enabled:1\r\n"

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while count := self.rfile.readline():
                words = [self.rfile.readline() for _ in range(2 * int(count[1:]))]
                known = words[1] == b"INFO\r\n"
                self.wfile.write(
                    b"$%d\r\n%s\r\n" % (len(info), info) if known else b"-ERR unknown command\r\n"
                )

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"redis://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(("version", "used"), [("6.0.16", False), ("6.2.0", True), ("10.0", True)])
def test_only_a_recent_redis_on_path_is_used(tmp_path, monkeypatch, version, used):
    program = tmp_path / "redis-server"
    program.write_text(f"#!/bin/sh\necho 'Redis server v={version} sha=00000000:0 bits=64'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (embedded.server_program() == str(program)) == used
    assert os.access(embedded.server_program(), os.X_OK)


@pytest.mark.parametrize("command", [["api", "--port", 0], ["worker"]])
def test_nothing_starts_on_an_old_redis(tmp_path, command):
    with redis_5() as url:
        env = {"SALIQ_REDIS_URL": url, "SALIQ_BLOB_URL": tmp_path.as_uri()}
        ended = processes.saliq(*command, env=env | {"SALIQ_REDIS_MAY_LOSE_DATA": "true"})
    assert ended.returncode == 1
    assert "has the version 5.0.7. saliq needs Redis 6.2" in ended.stderr


def test_a_redis_that_may_lose_data_is_refused_unless_the_operator_accepts_that(cluster):
    api, redis = cluster.up_with_api_here(), cluster.store.redis
    model = api.model()
    redis.config_set("maxmemory-policy", "allkeys-lru")
    cluster.store.installation.require_sound()  # Without a limit it evicts nothing.
    redis.config_set("maxmemory", "1gb")
    not_ready(api, "maxmemory-policy noeviction")
    assert_problem(api.submit(model), 503, "unavailable", "SALIQ_REDIS_MAY_LOSE_DATA")
    redis.config_set("maxmemory-policy", "noeviction")
    api.explain(model)
    redis.config_set("appendonly", "no")
    not_ready(api, "appendonly yes")
    env = cluster.env | {"SALIQ_REDIS_MAY_LOSE_DATA": "true"}
    with threads.listening("api", "--port", 0, env=env) as accepting:
        accepting.explain(model)
    redis.config_set("appendonly", "yes")
    redis.execute_command("ACL", "SETUSER", "default", "-info")
    with pytest.raises(SaliqError, match="refuses INFO"):
        cluster.store.installation.require_sound()


def test_after_a_flush_nothing_is_signed_until_the_operator_recovers(cluster):
    api, redis = cluster.up_with_api_here(), cluster.store.redis
    record = api.get(api.explain(api.model())["links"]["record"]).content
    first, saved = api.get("/v1/signing-key").content, backup(redis)
    redis.flushall()
    not_ready(api, "saliq recover")
    for refusal in (api.get("/v1/signing-key"), api.submit("mobilenet-v3-small")):
        assert_problem(refusal, 503, "unavailable", "saliq recover")
    restore(redis, saved)
    assert api.get("/v1/signing-key").content == first

    redis.flushall()
    said = threads.saliq("recover", "--yes", env=cluster.env).stdout
    assert "1 explanations and 1 models" in said
    assert "new signing key" in said
    assert cluster.files() == []
    keys = api.get("/v1/signing-key").content
    assert keys != first
    assert signing.verify(record, keys).subject
    until(lambda: cluster.workers() == 1)
    assert signing.verify(api.get(api.explain(api.model())["links"]["record"]).content, keys)
    assert "as it was" in threads.saliq("recover", "--yes", env=cluster.env).stdout
    assert len(images(cluster)) == 1


def test_recovering_does_not_count_a_summary_as_an_explanation(store, store_env):
    store.blobs.put(f"summaries/{'0' * 32}", {"gallery.html": b"a picture of each image"})
    said = threads.saliq("recover", "--yes", env=store_env).stdout
    assert "0 explanations and 0 models" in said
    assert "summaries of 1 audits" in said
    assert store.installation.unowned() == []


def test_a_flush_before_the_first_signature_is_noticed_too(cluster):
    cluster.up_with_api_here(workers=0).submit("mobilenet-v3-small")
    cluster.store.redis.flushall()
    with pytest.raises(SaliqError, match="records of the images"):
        cluster.store.installation.require_sound()


def test_a_restore_does_not_bring_a_replaced_key_back_into_use(store):
    old, saved = store.signing_keys.private(), backup(store.redis)
    replace_signing_key(store.redis)
    new, listed = store.signing_keys.private(), store.signing_keys.public()
    restore(store.redis, saved)
    with pytest.raises(SaliqError, match="saliq recover"):
        store.signing_keys.private()
    assert store.installation.recover([])
    assert store.signing_keys.private() not in (old, new)
    assert store.signing_keys.public().endswith(listed)


def test_files_that_a_restore_left_without_a_record_are_announced_and_erased_later(cluster):
    api, redis = cluster.up_with_api_here(), cluster.store.redis
    model = api.model()
    kept, saved = api.explain(model), backup(redis)
    api.explain(model, toys.photo(30, 30))
    cluster.kill("worker-0")
    restore(redis, saved)
    cluster.start("worker-0")
    until(lambda: any("no record of 1 " in line["message"] for line in cluster.log()))
    assert len(images(cluster)) == 2
    ((folder, deadline),) = redis.zrange(installation.UNOWNED, 0, -1, withscores=True)
    assert deadline / 1000 - redis.time()[0] == pytest.approx(7 * 86_400, abs=600)
    redis.pipeline().zadd(installation.UNOWNED, {folder: 0}).delete(installation.SEARCHED).execute()
    cluster.store.installation.tidy()
    assert images(cluster) == [kept["id"]]
    assert api.explain(model)

"""A real S3-compatible server: SeaweedFS, from conda-forge, on loopback."""

import subprocess
from contextlib import contextmanager, suppress

from obstore.exceptions import BaseError
from obstore.store import S3Store

from saliq_store.embedded import conda_program
from tests.support.processes import free_port, running, until

CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}


@contextmanager
def s3_bucket(folder):
    """saliq's environment for it, the bucket, and the server's process."""
    folder.mkdir()
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    flags = ports | {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "s3": "true",
        "s3.port.iceberg": 0,
    }
    weed = conda_program("seaweedfs", "weed")
    command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    access = CREDENTIALS | {"AWS_ENDPOINT": endpoint, "AWS_REGION": "us-east-1"}
    bucket = S3Store(
        "maps",
        config={name.lower(): value for name, value in access.items()},
        client_options={"allow_http": True},
        retry_config={"max_retries": 0},
    )

    def writable():
        with suppress(BaseError, OSError):
            bucket.put("probe", b"x")  # SeaweedFS makes the bucket.
            bucket.delete("probe")
            return True
        return False

    with running(*command, env=CREDENTIALS, stderr=subprocess.DEVNULL, cwd=folder) as server:
        try:
            until(writable)
            env = access | {"AWS_ALLOW_HTTP": "true", "SALIQ_BLOB_URL": "s3://maps/saliq"}
            yield env, bucket, server
        finally:
            server.kill()

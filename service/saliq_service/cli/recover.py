"""`saliq recover`"""

from collections import Counter
from contextlib import ExitStack
from typing import Annotated

from typer import Option, confirm

from saliq_service.cli.arguments import DataDir


def recover(
    data_dir: DataDir = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask before erasing.")] = False,
) -> None:
    """Go on after Redis was emptied or restored: erase the files whose records it has lost.

    If it has lost the signing key too, make a new one. This works on --data-dir, or else on
    SALIQ_REDIS_URL and SALIQ_BLOB_URL, or else on the default folder.
    """
    from saliq_schemas.settings import Settings
    from saliq_service.launch.data_folder import DataFolder
    from saliq_store import Store

    settings = Settings()
    with ExitStack() as stack:
        if data_dir or "redis_url" not in settings.model_fields_set:
            folder = DataFolder(data_dir)
            settings.redis_url = stack.enter_context(folder.borrowed_redis())
            settings.blob_url = folder.blob_url
        installation = Store(settings).installation
        unowned = installation.unowned()
        counts = Counter(each.partition("/")[0] for each in unowned)
        print(
            f"Without a record: {counts['explanations']} explanations and {counts['models']} "
            f"models, and the summaries of {counts['summaries']} audits."
        )
        if not yes:
            confirm("Erase their files for good, and replace a lost signing key?", abort=True)
        if installation.recover(unowned):
            print("There is a new signing key. Give GET /v1/signing-key to those who verify.")
        else:
            print("The signing key is as it was.")

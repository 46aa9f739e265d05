"""A program that installs conda packages with py-rattler, which needs no conda.

Usage: python with_rattler.py RATTLER_FOLDER CHANNEL FOLDER FINAL_FOLDER SPEC...
"""

import asyncio
import sys
from pathlib import Path

_SILENCE_SECONDS = 600


async def install(channel: str, folder: str, final_folder: str, *specs: str) -> None:
    import rattler

    downloads = Path(folder).with_name("downloads")
    client = rattler.Client.default_client(max_retries=2, timeout=_SILENCE_SECONDS)
    records = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(downloads / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        folder,
        cache_dir=downloads / "packages",
        alternative_target_prefix=final_folder,
        execute_link_scripts=False,
        show_progress=False,
        client=client,
    )


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    try:
        asyncio.run(install(*sys.argv[2:]))
    except Exception as error:  # py-rattler's have no common base
        sys.exit(str(error))

"""One folder for each download, which all of a user's environments share."""

import fcntl
import platform
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from cltrace.errors import CltraceError

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Download:
    name: str  # with its version, so that another version gets another folder
    title: str
    library_pattern: str
    # Fills the first folder, which will then be renamed to the second.
    install: Callable[[Path, Path], None]

    @property
    def folder(self) -> Path:
        cache = platformdirs.user_cache_path("cltrace").absolute()
        return cache / f"{self.name}-{platform.machine()}"

    def find(self) -> Path | None:
        """Its library, if it has been fetched."""
        return next(self.folder.glob(self.library_pattern), None)

    def fetch(self, tell: Tell) -> Path:
        """Its library. The folder appears whole or not at all, however the download ends."""
        if library := self.find():
            return library
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with open(f"{self.folder}.lock", "w") as lock:
                self._wait_for(lock.fileno(), tell)
                return self.find() or self._install(tell)
        except OSError as error:
            raise CltraceError(
                f"cannot fetch {self.title}: {error}. XDG_CACHE_HOME chooses another folder."
            ) from error
        except CltraceError as error:
            raise CltraceError(f"cannot fetch {self.title}: {error}") from error

    def _wait_for(self, lock: int, tell: Tell) -> None:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            tell(f"waiting for another process, which is fetching {self.title}")
            fcntl.flock(lock, fcntl.LOCK_EX)

    def _install(self, tell: Tell) -> Path:
        tell(f"fetching {self.title} into {self.folder}")
        # What a killed fetch has left. Its installer may still be writing, so no name is reused.
        for left in self.folder.parent.glob(f"{self.folder.name}.partial-*"):
            shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(
            prefix=f"{self.folder.name}.partial-", dir=self.folder.parent
        ) as scratch:
            partial = Path(scratch, self.folder.name)
            self.install(partial, self.folder)
            library = next(partial.glob(self.library_pattern), None)
            if library is None:
                raise CltraceError(f"the download holds no {self.library_pattern}")
            shutil.rmtree(self.folder, ignore_errors=True)  # one that has lost its library
            partial.rename(self.folder)
        return self.folder / library.relative_to(partial)

"""The files that `replicate` writes, and the check that none of them is somebody's own."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

PAGE = "report.html"
PAGE_TITLE = b"<title>jaxrl_cont replication</title>"
FIGURES = {"puddle-world": ("figure-5", "figure-6", "paths", "fit"), "compound-ppo": ("figure-2",)}


class Folder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.overwrite, self.page = path, overwrite, path / PAGE

    def results(self, paper: str) -> Path:
        return self.path / f"{paper}.nc"

    def figure(self, paper: str, name: str) -> Path:
        return self.path / f"{paper}-{name}.png"

    def prepare(self, papers: Iterable[str]) -> None:
        """Makes the folder. Raises OSError if these papers' files could not be written, or would replace others."""
        files = []
        for paper in papers:
            files += [self.results(paper), *(self.figure(paper, name) for name in FIGURES[paper])]
        self._refuse_taken([*files, self.page])
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise OSError(f"{self.path} cannot be written ({error.strerror}). Choose another with --out") from error

    def write(self, file: Path, content: bytes) -> None:
        """Checks again, as a file may have appeared during training. A link is replaced, and its target is kept."""
        self._refuse_taken([file])
        file.unlink(missing_ok=True)
        file.write_bytes(content)

    def _refuse_taken(self, files: list[Path]) -> None:
        if folders := [file for file in files if file.is_dir()]:
            raise IsADirectoryError(f"{folders[0]} is a folder. Move it, or choose another folder with --out")
        taken = [file.name for file in files if os.path.lexists(file) and not self._is_earlier_page(file)]
        if taken and not self.overwrite:
            raise FileExistsError(
                f"{self.path} already has {', '.join(taken)}. Choose another folder with --out, or pass --overwrite "
                f"to replace {'them' if taken[1:] else 'it'}"
            )

    def _is_earlier_page(self, file: Path) -> bool:
        """The page covers all papers in the folder, so a run of a further paper makes it anew."""
        if file != self.page or file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as opened:
            return PAGE_TITLE in opened.read(1000)

import hashlib
import tarfile
import tempfile
from pathlib import Path


def altered(bundle, copy, name, change, damaged=False):
    """A copy with one file changed, and its checksum too unless it is `damaged`."""
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(bundle) as archive:
            archive.extractall(folder, filter="tar")
        path, sums = Path(folder, name), Path(folder, "SHA256SUMS")
        before = hashlib.sha256(path.read_bytes()).hexdigest()
        path.write_text(change(path.read_text()))
        if not damaged:
            sums.write_text(sums.read_text().replace(before, hashlib.sha256(path.read_bytes()).hexdigest()))
        with tarfile.open(copy, "w:gz") as archive:
            for entry in Path(folder).iterdir():
                archive.add(entry, entry.name)
    return copy

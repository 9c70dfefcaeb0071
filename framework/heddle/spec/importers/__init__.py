"""Another scheduler's queue config, as a Heddle config that grants and limits the same."""

from pathlib import Path

from heddle.spec.document import decode, parse_document, read_bytes
from heddle.spec.foreign import is_yarn_properties
from heddle.spec.importers import yarn, yunikorn
from heddle.spec.importers.draft import Imported
from heddle.spec.importers.hadoop_properties import from_lines, from_xml
from heddle.spec.problems import InvalidFile, Problem

__all__ = ["Imported", "import_content", "import_file"]

_BEFORE_FIRST_TAG = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"


def import_file(path: Path, partition: str | None = None) -> Imported:
    """`partition` picks one of a YuniKorn config's."""
    return import_content(read_bytes(path), str(path), partition)


def import_content(content: bytes, file: str, partition: str | None = None) -> Imported:
    if content.lstrip(_BEFORE_FIRST_TAG).startswith(b"<"):
        return yarn.translate(from_xml(content, file), file)
    if not (text := decode(content, file)).strip():
        raise InvalidFile(Problem(file, 1, "", "the file is empty"))
    if is_yarn_properties(text):
        return yarn.translate(from_lines(text, file), file)
    return yunikorn.translate(parse_document(content, file), partition)

"""JSON files, plain or gzipped."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

from hepstatlim.model.errors import InputError

MAX_BYTES = 1 << 30


def read_json(path: Path) -> Any:
    """Return the content of a JSON file. A name that ends in ``.gz`` is decompressed."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = bytearray()
            while len(content) <= MAX_BYTES and (chunk := file.read(1 << 24)):
                content += chunk
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} holds more than {MAX_BYTES >> 20} MB of JSON, the limit.")
        return json.loads(content)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not JSON text. Save it as UTF-8; a gzipped file's name must end in .gz."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a model.") from None

"""A stored JSON file that carries its format version."""

import re
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, ValidationError

from headstart.storage import FORMAT_VERSION, require_format, write_text
from headstart.study.fields import Settings


class Record(Settings):
    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="strings")

    format: int = FORMAT_VERSION

    @classmethod
    def read(cls, path: Path) -> Self:
        content = path.read_bytes()
        try:
            record = cls.model_validate_json(content)
        except ValidationError:
            # A later format is the likelier cause of keys that are unknown here.
            if found := re.search(rb'"format": *(\d+)', content):
                require_format(path, int(found[1]))
            raise
        require_format(path, record.format)
        return record

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1))

"""XML files, read without entities and without any file that they refer to."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from hepstatlim.io import input_limits as limits
from hepstatlim.io.text_files import opening
from hepstatlim.model.errors import InputError, nearest

_NO_ENTITIES = "XML entities are not expanded. Write their text in their place."
_ENTITY = re.compile(rb"<!--.*?(?:-->|\Z)|(&(?!#|amp;|lt;|gt;|quot;|apos;))", re.DOTALL)


@dataclass
class Element:
    """A tag, which knows where it stands."""

    tag: str
    attributes: dict[str, str]
    where: str
    """Its file, line and name, as a message gives them."""
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        """What stands between its two ends, less its children."""
        return "".join(self.pieces)

    def error(self, problem: str) -> InputError:
        """Return an error that points at this tag."""
        return InputError(f"{self.where}: {problem}")

    def each(self, tag: str) -> list["Element"]:
        """Return the children with a tag."""
        return [child for child in self.children if child.tag == tag]

    def word(self, key: str, default: str | None = None) -> str:
        """Return an attribute, which without a default must be there and not empty."""
        value = self.attributes.get(key, default)
        if value is None or (default is None and not value.strip()):
            raise self.error(f"{key} is missing. Add it.")
        return value.strip()

    def number(self, key: str, default: float | None = None) -> float:
        """Return an attribute that is a finite number."""
        if default is not None and key not in self.attributes:
            return default
        text = self.word(key)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) < 1e100:
            raise self.error(f"{key} is {text!r:.40}. Give a number, with a decimal point.")
        return value

    def option(self, key: str, meanings: Mapping[str, str], default: str | None = None) -> str:
        """Return the meaning of an attribute that is one of some words."""
        if (text := self.word(key, default)) not in meanings:
            raise self.error(f"{key} cannot be {text!r:.40}. {nearest(text, meanings)}")
        return meanings[text]

    def flag(self, key: str, default: str | None = "False") -> bool:
        """Return an attribute that is True or False."""
        return bool(self.option(key, {"True": "yes", "False": ""}, default))

    def check(self, schema: Mapping[str, tuple[Collection[str], Collection[str]]]) -> None:
        """Refuse anything below here but the attributes and children that each tag may have."""
        attributes, children = schema[self.tag]
        for key in (key for key in self.attributes if key not in attributes):
            raise self.error(f"Unknown attribute {key!r:.40}. {nearest(key, attributes)}")
        for child in self.children:
            if child.tag not in children:
                raise child.error(f"It cannot be in <{self.tag}>. {nearest(child.tag, children)}")
            child.check(schema)


def read_xml(path: Path) -> Element:
    """Return the top element of a file. Its DTD is not opened."""
    with opening(path, limits.XML_BYTES):
        content = path.read_bytes()
    parser, open_tags = expat.ParserCreate(), [Element("", {}, "")]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, f"{path}, line {parser.CurrentLineNumber}, <{tag}>")
        open_tags[-1].children.append(element)
        open_tags.append(element)

    def text(data: str) -> None:
        if open_tags[-1].pieces or not data.isspace():
            open_tags[-1].pieces.append(data)

    def entity(*_: object) -> None:
        raise InputError(f"{path}, line {parser.CurrentLineNumber}: {_NO_ENTITIES}")

    def attribute(_tag: str, name: str, _type: str, default: str | None, _required: int) -> None:
        if default is not None:  # like an entity, it is copied into any number of tags
            raise InputError(f"{path}: its DTD gives {name!r:.40} a default. Set it in each tag.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda _: open_tags.pop()
    parser.AttlistDeclHandler = attribute
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    try:
        parser.Parse(content, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for an encoding
        raise InputError(f"{path} is not valid XML: {error}. Correct it there.") from None
    # In an attribute, expat silently drops an entity that the unread DTD might declare.
    if any(found[1] for found in _ENTITY.finditer(content)):
        raise InputError(f"{path}: {_NO_ENTITIES}")
    return open_tags[0].children[0]

"""The words of `git fast-import`, in which no name or text can be read as a command."""

import os

from bobsled.contracts.identity import Person


def quoted(path: str) -> bytes:
    return b'"' + b"".join(b"\\%03o" % byte for byte in os.fsencode(path)) + b'"'


def counted(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)


def message_bytes(message: str) -> bytes:
    return message.replace("\0", "").encode(errors="replace")


def identity(person: Person) -> bytes:
    name, email = (part.translate(dict.fromkeys(b"<>\n\0")) for part in (person.name, person.email))
    return f"{name} <{email}>".encode(errors="replace")

"""Parameters, from the query and the body together, coerced and refused as GitLab does."""

import json
import re
from datetime import UTC, datetime
from email import policy
from email.parser import BytesParser
from urllib.parse import parse_qsl

from tests.support.gitlab.errors import bad_parameter


def parse_form(text):
    """`a[]=1` makes a list and `a[b]=1` a dictionary; of plain repeats the last wins."""
    values = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        if name.endswith("[]"):
            values.setdefault(name[:-2], []).append(value)
        elif nested := re.fullmatch(r"(\w+)\[(\w+)\]", name):
            values.setdefault(nested[1], {})[nested[2]] = value
        else:
            values[name] = value
    return values


def parse_body(content_type, content):
    """A file is a (name, bytes) pair."""
    if not content:
        return {}
    if content_type.startswith("multipart/form-data"):
        head = f"Content-Type: {content_type}\r\n\r\n".encode()
        return {
            part.get_param("name", header="content-disposition"): (
                (part.get_filename(), part.get_payload(decode=True))
                if part.get_filename()
                else part.get_payload(decode=True).decode()
            )
            for part in BytesParser(policy=policy.HTTP).parsebytes(head + content).iter_parts()
        }
    try:
        text = content.decode()
        return (json.loads(text) or {}) if "json" in content_type else parse_form(text)
    except ValueError:
        raise bad_parameter("message body does not match declared format") from None


class Parameters(dict):
    def need(self, *names):
        if missing := [name for name in names if self.get(name) is None]:
            raise bad_parameter(", ".join(f"{name} is missing" for name in missing))
        return [self[name] for name in names]

    def _coerce(self, name, default, convert):
        if self.get(name) in (None, ""):
            return default
        try:
            return convert(self[name])
        except (ValueError, KeyError, TypeError):
            raise bad_parameter(f"{name} is invalid") from None

    def flag(self, name, default=None):
        words = {"true": True, "1": True, "false": False, "0": False}
        return self._coerce(name, default, lambda value: words[str(value).lower()])

    def number(self, name, default=None):
        return self._coerce(name, default, int)

    def moment(self, name):
        moment = self._coerce(name, None, datetime.fromisoformat)
        return moment and moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def words(self, name):
        value = self.get(name) or []
        items = value if isinstance(value, list) else [value]
        return [word.strip() for item in items for word in str(item).split(",") if word.strip()]

    def choice(self, name, *allowed):
        """The first is the default."""
        value = self.get(name, allowed[0])
        if value not in allowed:
            raise bad_parameter(f"{name} does not have a valid value")
        return value

"""What an endpoint is given: the caller, the things that the path names, and paging."""

import math
from urllib.parse import parse_qsl, urlencode

from tests.support.gitlab.api.parameters import Parameters
from tests.support.gitlab.errors import Refused, bad_parameter, found
from tests.support.gitlab.exchange import as_json
from tests.support.gitlab.people import REPORTER


class Call:
    def __init__(self, gitlab, record, segments, token):
        self.gitlab, self.record, self.segments, self.token = gitlab, record, segments, token
        self.user = token and token.user
        self.params = Parameters(record.query | record.body)

    def _named(self, things, segment):
        name = self.segments[segment].lower()
        return next((it for it in things.values() if name in (str(it.id), it.path.lower())), None)

    def pick(self, things, segment, kind=None, key="id"):
        if not self.segments[segment].isdecimal():
            raise bad_parameter(f"{segment} is invalid")
        return found(
            next((it for it in things if getattr(it, key) == int(self.segments[segment])), None), kind
        )

    @property
    def project(self):
        """Everything is private, so to an outsider it does not exist."""
        project = self._named(self.gitlab.projects, "project")
        return found(project if project and project.level(self.user) else None, "Project")

    @property
    def code(self):
        """The project, for those who may read more than its issues."""
        self.project.require(self.user, REPORTER)
        return self.project

    @property
    def group(self):
        group = self._named(self.gitlab.groups, "group")
        return found(group if group and group.is_visible_to(self.user) else None, "Group")

    @property
    def merge_request(self):
        return self.pick(self.code.merge_requests, "iid", key="iid")

    @property
    def issue(self):
        return self.pick((it for it in self.project.issues if it.is_visible_to(self.user)), "iid", key="iid")

    def commit_named(self, name, kind="Commit"):
        return found(self.code.repository.resolve(name), kind)

    def matching(self, things, *names):
        """Those whose attributes equal the parameters of the same names, where given."""
        wanted = {name: self.params[name] for name in names if self.params.get(name)}
        return [it for it in things if all(getattr(it, name) == value for name, value in wanted.items())]

    def in_period(self, things):
        for event in ("created", "updated"):
            after = self.params.moment(f"{event}_after") or -math.inf
            before = self.params.moment(f"{event}_before") or math.inf
            things = [it for it in things if after <= getattr(it, f"{event}_at") <= before]
        return things

    def ordered(self, things, *keys, sort="desc"):
        key = self.params.choice("order_by", *keys)
        descending = self.params.choice("sort", sort, "asc", "desc") == "desc"
        return sorted(things, key=lambda it: (getattr(it, key), it.id), reverse=descending)

    def page(self, things, show, keep=lambda _: True):
        """`keep` filters after paging, as GitLab does with notes, so a page can be short or empty."""
        faults, things = self.gitlab.faults, list(things)
        asked = min(self.params.number("per_page", 20), 100)
        if asked < 1:
            raise Refused(400, body={"error": "per_page has a value not allowed"})
        size, number = min(asked, faults.page_size or asked), max(self.params.number("page", 1), 1)
        last = max(1, math.ceil(len(things) / size))
        pages = {
            "prev": number - 1 if 1 < number <= last else "",
            "next": number + 1 if number < last else "",
            "first": 1,
            "last": "" if faults.no_totals else last,
        }
        headers = {
            "Link": ", ".join(
                f'<{self._link(page, asked)}>; rel="{rel}"' for rel, page in pages.items() if page
            ),
            "X-Page": number,
            "X-Per-Page": asked,
            "X-Next-Page": pages["next"],
            "X-Prev-Page": pages["prev"],
        }
        if not faults.no_totals:
            headers |= {"X-Total": len(things), "X-Total-Pages": last}
        return as_json(
            200, [show(it) for it in things[(number - 1) * size : number * size] if keep(it)], headers
        )

    def _link(self, page, size):
        origin = self.gitlab.elsewhere.url if self.gitlab.faults.foreign_links else self.gitlab.origin
        path, _, query = self.record.target.partition("?")
        kept = [pair for pair in parse_qsl(query) if pair[0] not in ("page", "per_page")]
        return f"{origin}{path}?{urlencode([*kept, ('page', page), ('per_page', size)])}"

"""Users, tokens, groups and who may do what."""

from dataclasses import dataclass

from tests.support.gitlab.errors import Refused

NO_ONE, GUEST, REPORTER, DEVELOPER, MAINTAINER, OWNER = 0, 10, 20, 30, 40, 50


@dataclass(eq=False)
class User:
    id: int
    username: str
    name: str
    email: str
    bot: bool
    web_url: str
    created_at: float
    token: str = ""
    state: str = "active"

    def __repr__(self):
        return f"@{self.username}"


@dataclass(eq=False)
class Token:
    id: int
    user: User
    scopes: tuple
    created_at: float
    expires_at: str
    revoked: bool = False


class Namespace:
    """What a group and a project have in common: a path, a parent and members."""

    def __init__(self, gitlab, path, parent):
        self.gitlab, self.path, self.parent = gitlab, path, parent
        self.id = gitlab.next_id()
        self.name = path.rpartition("/")[2]
        self.created_at = gitlab.clock.now()
        self.members = {}
        self.shared_with = {}

    def __repr__(self):
        return f"<{type(self).__name__} {self.path}>"

    def add_member(self, user, level=DEVELOPER):
        self.members[user] = level

    def remove_member(self, user):
        del self.members[user]

    def share_with(self, group, level=DEVELOPER):
        """The group's members get their own level here, but no more than `level`."""
        self.shared_with[group] = level

    def level(self, user):
        inherited = self.parent.level(user) if self.parent else NO_ONE
        shared = (min(group.level(user), most) for group, most in self.shared_with.items())
        return max(self.members.get(user, NO_ONE), inherited, *shared)

    def require(self, user, level):
        if self.level(user) < level:
            raise Refused(403)

    def is_under(self, group):
        return self.path.startswith(f"{group.path}/")


class Group(Namespace):
    @property
    def web_url(self):
        return f"{self.gitlab.url}/groups/{self.path}"

    def is_visible_to(self, user):
        """Membership of anything below a private group reveals the group itself."""
        everything = [*self.gitlab.groups.values(), *self.gitlab.projects.values()]
        return bool(self.level(user)) or any(it.level(user) for it in everything if it.is_under(self))

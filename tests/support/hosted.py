"""A world whose repository is a project on the GitLab test server."""

from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.listening import listen
from darkfactory.adapters.gitlab.access import GitLabAccess
from tests.support.gitlab import DEVELOPER, GUEST, MAINTAINER
from tests.support.world import FILES, World

CI = {".gitlab-ci.yml": "test:\n  script: sh check.sh\n"}


class Hosted(World):
    def __init__(self, folder, cast, server, gitlab):
        super().__init__(folder, cast, server)
        self.gitlab, self.project = gitlab, None
        self.bot = gitlab.user("factory", bot=True)
        self.dev, self.lead, self.guest = map(gitlab.user, ("dev", "lead", "guest"))
        levels = {self.bot: DEVELOPER, self.dev: DEVELOPER, self.lead: MAINTAINER, self.guest: GUEST}
        for user, level in levels.items():
            gitlab.group("acme").add_member(user, level)
        self.connect()

    def connect(self, **access):
        usual = {
            "url": self.gitlab.url,
            "token": self.bot.token,
            "poll_seconds": 0.2,
            "requests_per_minute": 10_000,
        }
        authority = {"ca_file": str(self.gitlab.ca)} if self.gitlab.ca else {}
        self.home.connect(GitLabAccess(**usual | authority | access))

    def host(self, files=None, **settings):
        self.project = self.gitlab.project("acme/shop/greeter", FILES | (files or {}), **settings)
        self.repo = self.project.web_url
        return self

    def start_from_issue(self, **options):
        self.issue = self.project.open_issue(self.guest, "Greet people by name", "It feels cold.")
        return self.start(request=self.issue.web_url, **options)

    def look(self):
        """One visit of the reconciler."""
        listen(self.home, self.run)
        if self.run.outcome:
            tidy(self.home, self.run)
        return self.run

    def say(self, on, user, body, **options):
        """Comment, let the reconciler look, and return the bot's last words there."""
        on.comment(user, body, **options)
        self.look()
        return self.said(on)[-1]

    def said(self, on):
        return [note.body for note in on.comments if note.author is self.bot]

    def merge_in_gitlab(self):
        self.until("merge")
        self.gitlab.settle()
        self.final.merge(self.lead)
        assert self.look().outcome == "merged"
        return self.run

    @property
    def final(self):
        [request] = [each for each in self.project.merge_requests if each.target_branch == "main"]
        return request

    @property
    def task_requests(self):
        return [each for each in self.project.merge_requests if each.target_branch != "main"]

    @property
    def integration(self):
        return self.run.ref()

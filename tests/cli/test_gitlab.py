from darkfactory.deployments.station import Beacon, Station
from tests.support.gitlab import GitLab
from tests.support.world import FILES


def test_a_project_on_the_factorys_gitlab_never_passes_for_a_plain_repository(world, darkfactory):
    with GitLab(world.folder) as gitlab:
        project, bot = gitlab.project("acme/greeter", FILES), gitlab.user("factory", bot=True)
        project.add_member(bot)
        Station(world.home).signal(Beacon(url=world.server.url, pid=0, ready=True, gitlab_url=gitlab.url))

        assert "has no token for it" in darkfactory.refuses("run", "Greet", "--repo", project.web_url)

        darkfactory.env |= {"GITLAB_URL": gitlab.url, "GITLAB_TOKEN": bot.token}
        started = darkfactory("run", "Greet", "--repo", project.web_url)
    assert world.home.ledger.snapshot(started.stdout.strip()).source.on_gitlab

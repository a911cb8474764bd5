"""Where acceptance tests run: one interface, whichever environment the operator chose."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from darkfactory.actions.application import Application, running
from darkfactory.actions.context import Context
from darkfactory.actions.deployed import Deployed, deployed
from darkfactory.actions.installing import BaseBroken, SetupBroken, rule_out_the_machine
from darkfactory.actions.workspace import Broken, Workspace
from darkfactory.adapters.environments.settings import LocalSettings


class Environment:
    """The sandbox, in which every instance is new."""

    def __init__(self, context: Context, origins: tuple[str, ...] = ()) -> None:
        self._context, self._origins = context, origins

    @property
    def serves(self) -> bool:
        """Whether the application has pages or an API, and is not just a program."""
        uat = self._context.run.config.uat
        return bool(uat and uat.start)

    @contextmanager
    def fresh(self, name: str) -> Iterator[Application]:
        """The run's head on fresh state. Instances that are open together need different names."""
        start = partial(running, Workspace.named(self._context, name), self._context.run.head, self._origins)
        with ExitStack() as stack:
            try:
                application = stack.enter_context(start())
            except Broken as broken:
                # The change is to blame only if it fails again, while the base still starts or never did.
                if isinstance(broken, SetupBroken):
                    rule_out_the_machine(self._context, broken)
                with self._base("control"):
                    pass
                application = stack.enter_context(start())
            yield application

    def restore(self) -> None:
        """After `WentDown`, which only an instance that outlasts its play can raise."""

    @contextmanager
    def base(self) -> Iterator[Application | None]:
        """The base commit's application, or None if it cannot be started."""
        with self._base("base") as application:
            yield application

    @contextmanager
    def _base(self, name: str) -> Iterator[Application | None]:
        run, application = self._context.run, None
        with ExitStack() as stack:
            if (at_base := run.base_checks.application) and at_base.verdict == "passed":
                instance = running(Workspace.named(self._context, name), run.source.commit, self._origins)
                try:
                    application = stack.enter_context(instance)
                except Broken as broken:
                    raise BaseBroken(broken) from None
            yield application


class _Remote(Environment):
    """One instance, whatever its name. The base commit still runs in the sandbox, if it can."""

    def __init__(self, context: Context, origins: tuple[str, ...], place: Deployed) -> None:
        super().__init__(context, origins)
        self._place = place

    @property
    def serves(self) -> bool:
        return True

    @contextmanager
    def fresh(self, name: str) -> Iterator[Application]:
        with self._place.fresh() as application:
            yield application

    def restore(self) -> None:
        self._place.redeploy()


@contextmanager
def environment(context: Context) -> Iterator[Environment]:
    """Raises `Broken`, here or in `fresh`, only if the change is to blame. Anything else is a `Failure`."""
    settings = context.operator.environment_of(context.run.source)
    if isinstance(settings, LocalSettings):
        yield Environment(context, settings.origins)
    else:
        with deployed(context, settings) as place:
            yield _Remote(context, settings.origins, place)

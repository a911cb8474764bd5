"""Where acceptance tests run: one interface, whichever environment the operator chose."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from darkfactory.actions.application import Application, running
from darkfactory.actions.context import Context
from darkfactory.actions.installing import BaseBroken
from darkfactory.actions.workspace import Broken, Workspace


class Environment:
    """The sandbox, in which every instance is new."""

    def __init__(self, context: Context, origins: tuple[str, ...] = ()) -> None:
        self._context, self._origins = context, origins

    @contextmanager
    def fresh(self, name: str) -> Iterator[Application]:
        """The run's head on fresh state. Instances that are open together need different names."""
        workspace = Workspace.named(self._context, name)
        with ExitStack() as stack:
            try:
                application = stack.enter_context(running(workspace, self._context.run.head, self._origins))
            except Broken:
                # The change is to blame only if the base commit's application still starts, or never did.
                with self._base("control"):
                    raise
            yield application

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


@contextmanager
def environment(context: Context) -> Iterator[Environment]:
    """Raises `Broken`, here or in `fresh`, only if the change is to blame. Anything else is a `Failure`."""
    yield Environment(context)

"""The effects of a run. Like the real handlers, each looks before it acts, so it can be repeated."""

from darkfactory.core import facts
from darkfactory.core.contract import digest
from darkfactory.core.sources import MergeRequest

REQUEST = MergeRequest(iid=1, url="request")


class Forge:
    """Each method is named after the action that it answers."""

    def __init__(self, dice, repository, policy):
        self.dice, self.repository, self.policy = dice, repository, policy
        self.landed = None

    def admit(self, *_):
        return facts.Admitted(policy=self.policy, merge_token=True)

    def post(self, _, action):
        request = REQUEST if action.kind == "final" else None
        return facts.Posted(key=action.key, digest=digest(vars(action)), final_request=request)

    def shelve(self, _, action):
        return facts.Shelved(task=action.task)

    def _conflicts(self):
        return ("a.py",) * self.dice.bad(0.3)

    def adopt(self, run, action):
        head = self.repository.commit(action.revision, *run.task(action.task).parents)
        return facts.Adopted(task=action.task, commit=action.revision, head=head, conflicts=self._conflicts())

    def _push(self, run, task, ref):
        repository, there = self.repository, self.repository.refs.get(ref)
        ours = {attempt.head for each in run.tasks for attempt in each.attempts if attempt.author != "person"}
        if there not in {None, run.published.get(ref), *ours} and not repository.contains(task.head, there):
            head = repository.commit(there, *task.parents)
            return facts.Adopted(task=task.key, commit=there, head=head, conflicts=self._conflicts(), ref=ref)
        repository.refs[ref], integrated = task.head, ref == run.ref()
        request = REQUEST if run.source.on_gitlab and not integrated else None
        place = {"task": task.key, "ref": ref, "head": task.head, "location": ref}
        return facts.Published(integrated=integrated, request=request, **place)

    def publish(self, run, action):
        task = run.task(action.task)
        return self._push(run, task, run.ref(task))

    def integrate(self, run, action):
        own = self.publish(run, action)
        return own if isinstance(own, facts.Adopted) else self._push(run, run.task(action.task), run.ref())

    def observe_base(self, run, _):
        repository, base = self.repository, self.repository.base
        pushed = repository.refs.get(run.ref(), run.head)
        if run.frozen and run.integrated and not run.active and not repository.contains(run.head, pushed):
            return facts.Intruded(commit=pushed, head=repository.commit(pushed, run.head))
        if not run.tasks:
            return facts.BaseObserved(commit=base, merged=None if base == run.head else base)
        if repository.contains(run.head, base):
            return facts.BaseObserved(commit=base)
        merged = repository.commit(run.head, base)
        return facts.BaseObserved(commit=base, merged=merged, conflicts=self._conflicts())

    def land(self, _, action):
        if self.landed != action.head:
            if self.repository.base != action.base:
                return facts.Landing(outcome="base_moved", detail=self.repository.base)
            if self.dice.bad(0.2):
                return facts.Landing(outcome="blocked", detail="Uncommitted work.")
            self.landed = self.repository.base = action.head
        return facts.Landing(outcome="landed", detail=action.head)

"""When GitLab creates a pipeline, and which one a merge request takes for its own."""

import re

from tests.support.gitlab.errors import Refused, found
from tests.support.gitlab.people import DEVELOPER
from tests.support.gitlab.pipelines import Job, Pipeline

_SKIP = re.compile(r"\[(?:ci[ _-]skip|skip[ _-]ci)\]", re.IGNORECASE)
FILTERED = "The pipeline did not run. Review the workflow:rules configuration for the pipeline."
FILTERED_BEFORE = "Pipeline filtered out by workflow rules."
EMPTY = "The resulting pipeline would have been empty. Review the rules configuration."


class Runner:
    def __init__(self, project):
        self.project, self.gitlab = project, project.gitlab

    def configuration(self, sha):
        return self.project.repository.read(sha, self.project.settings.ci_config_path or ".gitlab-ci.yml")

    def is_configured(self, sha):
        settings = self.project.settings
        elsewhere = re.search("@|://", settings.ci_config_path or "")
        exists = settings.auto_devops_enabled or elsewhere or self.configuration(sha) is not None
        return settings.builds_enabled and exists

    def _runs_on(self, branch):
        return self.project.settings.ci_mode in ("branch", "both") or branch == self.project.default_branch

    def simulate(self, branch, sha):
        """The jobs of a branch pipeline, or why there would be none. Merge request rules never match."""
        jobs = self.project.ci(branch, sha, 1) if self._runs_on(branch) else None
        if jobs is None:
            return FILTERED_BEFORE if self.gitlab.faults.old_lint_wording else FILTERED
        return jobs or EMPTY

    def pushed(self, user, branch, old, sha, skip_ci):
        def create():
            if pipeline := self._create(user, "push", branch, sha, skip_ci=skip_ci):
                pipeline.before_sha = old

        if self._runs_on(branch):
            self.gitlab.clock.later(create, self.gitlab.faults.pipeline_lag)

    def merge_request_changed(self, request, user):
        self._link_later()
        self.gitlab.clock.later(lambda: self.run_for(request, user), self.gitlab.faults.pipeline_lag)

    def run_for(self, request, user):
        """Runs on the stored head, even when the branch has moved on."""
        project, repository = self.project, self.project.repository
        if project.settings.ci_mode == "branch" or not (request.versions and request.versions[-1].commits):
            return None
        ref, sha = f"refs/merge-requests/{request.iid}/head", request.sha
        target = project.branches().get(request.target_branch)
        merged_results = project.settings.ci_mode == "merged_results" and target
        if merged_results and (tree := repository.merged_tree(target, sha)):
            ref = f"refs/merge-requests/{request.iid}/merge"
            message = f"Merge branch '{request.source_branch}' into '{request.target_branch}'"
            sha = repository.write_commit(tree, [target, sha], message, user)
            repository.set_ref(ref, sha)
        return self._create(user, "merge_request_event", ref, sha, request=request)

    def _create(self, user, source, ref, sha, *, request=None, skip_ci=False):
        if not self.is_configured(sha):
            return None
        branch = request.source_branch if request else ref
        skipped = skip_ci or _SKIP.search(
            self.project.repository.commit(request.sha if request else sha).message
        )
        jobs = [] if skipped else self.project.ci(branch, sha, 1)
        if not (jobs or skipped):
            return None
        pipeline = Pipeline(self.project, user, source, ref, sha, branch=branch, request=request)
        if isinstance(jobs, str):
            pipeline.yaml_errors, jobs = jobs, []
        for job in jobs:
            pipeline.add(job, user)
        self._link_later()
        return pipeline

    def pipelines_of(self, request):
        """Merge request pipelines first, then the newest."""
        shas = {commit.sha for version in request.versions for commit in version.commits}
        own = [
            it
            for it in self.project.pipelines
            if it.request is request or (it.ref == request.source_branch and it.sha in shas and not it.parent)
        ]
        return sorted(own, key=lambda it: (it.request is request, it.id), reverse=True)

    def _link_later(self):
        def link():
            for request in self.project.merge_requests:
                current = [it for it in self.pipelines_of(request) if it.source_sha == request.sha]
                if current and request.state == "opened":
                    request.head_pipeline = current[0]

        self.gitlab.clock.later(link, self.gitlab.faults.head_pipeline_lag)

    def post_status(self, user, sha, state, name, ref, pipeline_id):
        """Joins the newest matching pipeline, or makes one that then passes for CI."""
        project = self.project
        if self.gitlab.faults.use("status_conflicts"):
            raise Refused(409, "Another update to this commit status is in progress")
        matching = (
            it
            for it in reversed(project.pipelines)
            if it.sha == sha and not it.parent and ref in (None, it.ref) and pipeline_id in (None, it.id)
        )
        pipeline = next(matching, None)
        holders = (
            branch for branch, head in project.branches().items() if project.repository.contains(head, sha)
        )
        ref = found(ref or (pipeline.ref if pipeline else next(holders, None)), "References for commit")
        if pipeline_id and found(pipeline, "Pipeline for pipeline_id, sha and ref").yaml_errors:
            raise Refused(400, "Cannot add status to pipeline with configuration errors")
        self.require_rights(user, ref)
        if pipeline is None or pipeline.yaml_errors:
            pipeline = Pipeline(project, user, "external", ref, sha)
            self._link_later()
        for build in pipeline.latest:
            same = (build.kind, build.name, build.user) == ("external", name, user)
            if same and build.status in ("pending", "running"):
                return _advance(build, state)
        return pipeline.add(Job(name, state, stage="external"), user, kind="external")

    def require_rights(self, user, ref):
        self.project.require_writable(user, DEVELOPER)
        if not (self.project.settings.builds_enabled and self.project.can_merge(user, ref)):
            raise Refused(403)


def _advance(build, state):
    if state in ("pending", build.status):
        event = "enqueue" if state == "pending" else "run"
        reason = f'Status cannot transition via "{event}"'
        raise Refused(
            400, f"Cannot transition status via :{event} from :{build.status} (Reason(s): {reason})"
        )
    build.own_status = state
    build.pipeline.updated_at = build.pipeline.gitlab.clock.now()
    return build

"""A project's settings, under the API's names. A misspelt one raises."""

from dataclasses import dataclass


@dataclass(slots=True)
class Settings:
    description: str | None = None
    visibility: str = "private"  # Only reported: every project is for its members alone.
    archived: bool = False
    autoclose_referenced_issues: bool = True

    merge_method: str = "merge"  # or rebase_merge, ff
    squash_option: str = "default_off"  # or default_on, always, never
    automatic_rebase: bool = False
    require_sha_for_merge: bool = False
    remove_source_branch_after_merge: bool = True
    merge_request_title_regex: str | None = None
    only_allow_merge_if_pipeline_succeeds: bool = False
    allow_merge_on_skipped_pipeline: bool = False
    only_allow_merge_if_all_discussions_are_resolved: bool = False

    approvals_required: int = 0
    reset_approvals_on_push: bool = True
    merge_requests_author_approval: bool = False

    jobs_enabled: bool = True
    builds_access_level: str = "enabled"  # or private, disabled
    ci_config_path: str | None = None
    auto_devops_enabled: bool = False
    # What the configuration's workflow rules ask for: branch, merge_request, merged_results or both.
    ci_mode: str = "branch"
    hold_pipelines: bool = False

    commit_message_regex: str | None = None
    commit_message_negative_regex: str | None = None
    branch_name_regex: str | None = None
    author_email_regex: str | None = None
    commit_committer_check: bool = False

    @property
    def builds_enabled(self):
        return self.jobs_enabled and self.builds_access_level != "disabled"

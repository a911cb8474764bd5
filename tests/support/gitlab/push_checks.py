"""Protected branches and push rules, in the words that GitLab refuses with."""

import re


def refusal(project, repository, user, ref, old, new):
    """Why this update is refused, or None. `repository` also sees the objects being pushed."""
    if not ref.startswith("refs/heads/"):
        return None
    branch = ref.removeprefix("refs/heads/")
    if complaint := _broken_protection(project, repository, user, branch, old, new):
        return complaint
    if new is None:
        return None
    pattern = project.settings.branch_name_regex
    if pattern and not old and branch != project.default_branch and not re.search(pattern, branch):
        return f"Branch name '{branch}' does not follow the pattern '{pattern}'"
    for commit in repository.log(new, "--not", "--branches"):
        complaint = broken_message_rule(project, commit.message) or _broken_identity_rule(
            project, user, commit
        )
        if complaint:
            return complaint
    return None


def _broken_protection(project, repository, user, branch, old, new):
    if new is None and branch == project.default_branch:
        return "The default branch of a project cannot be deleted."
    if not (rules := project.protections_of(branch)):
        return None
    if new is None:
        return "You can only delete protected branches using the web interface."
    if old and not repository.contains(new, old) and not any(rule.allow_force_push for rule in rules):
        return "You are not allowed to force push code to a protected branch on this project."
    if not project.can_push(user, branch):
        doing = "push code to" if old else "create"
        return f"You are not allowed to {doing} protected branches on this project."
    return None


def broken_message_rule(project, message):
    wanted, forbidden = project.settings.commit_message_regex, project.settings.commit_message_negative_regex
    if wanted and not re.search(wanted, message, re.MULTILINE):
        return f"Commit message does not follow the pattern '{wanted}'"
    if forbidden and re.search(forbidden, message, re.MULTILINE):
        return f"Commit message contains the forbidden pattern '{forbidden}'"
    return None


def _broken_identity_rule(project, user, commit):
    pattern = project.settings.author_email_regex
    for role, email in (("Committer", commit.committer_email), ("Author", commit.author_email)):
        if pattern and not re.search(pattern, email):
            return f"{role}'s email '{email}' does not follow the pattern '{pattern}'"
    if project.settings.commit_committer_check and commit.committer_email != user.email:
        return (
            f"You cannot push commits for '{commit.committer_email}'. "
            "You can only push commits if the committer email is one of your own verified emails."
        )
    return None

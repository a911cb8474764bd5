"""Git plumbing on one bare repository."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass

ZERO = "0" * 40
_FORMAT = "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%cn%x00%ce%x00%cI%x00%B"


@dataclass(frozen=True)
class Commit:
    sha: str
    parents: list
    author_name: str
    author_email: str
    authored_date: str
    committer_name: str
    committer_email: str
    committed_date: str
    message: str

    @property
    def title(self):
        return self.message.partition("\n")[0]


class Repository:
    def __init__(self, path, **environment):
        self.path = path
        self.environment = {
            "PATH": os.environ["PATH"],
            "GIT_DIR": str(path),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        } | environment

    def run(self, *args, stdin=b"", check=True, **environment):
        done = subprocess.run(
            ["git", *args], input=stdin, env=self.environment | environment, capture_output=True
        )
        assert done.returncode == 0 or not check, f"git {args}: {done.stderr}"
        return done

    def text(self, *args, **options):
        return self.run(*args, **options).stdout.decode(errors="replace").removesuffix("\n")

    def branches(self):
        listing = self.text("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listing.split("\n") if line)

    def resolve(self, name):
        wanted = f"{name}^{{commit}}"
        return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", wanted, check=False) or None

    def set_ref(self, ref, sha):
        self.run("update-ref", *([ref, sha] if sha else ["-d", ref]))

    def merge_base(self, *shas):
        return self.text("merge-base", *shas, check=False) or None

    def contains(self, head, sha):
        return self.merge_base(head, sha) == sha

    def log(self, *revisions):
        """Newest first."""
        fields = self.text("log", "-z", "--topo-order", _FORMAT, *revisions, "--").split("\0")[:-1]
        rows = (fields[start : start + 9] for start in range(0, len(fields), 9))
        return [Commit(sha, parents.split(), *rest) for sha, parents, *rest in rows]

    def commit(self, sha):
        return self.log("-1", sha)[0]

    def read(self, sha, path):
        done = self.run("cat-file", "blob", f"{sha}:{path}", check=False)
        return None if done.returncode else done.stdout

    def entries(self, sha, *options):
        """Mode, type, id and path of each entry."""
        listing = self.text("ls-tree", "-z", sha, *options)
        return [re.split(r"[ \t]", entry, maxsplit=3) for entry in listing.split("\0") if entry]

    def tree_with(self, parent, files):
        """The parent's tree with these files written; None deletes."""
        lines = []
        for path, content in files.items():
            if content is None:
                lines.append(f"0 {ZERO}\t{path}\0")
                continue
            data = content.encode() if isinstance(content, str) else content
            lines.append(f"100644 {self.text('hash-object', '-w', '--stdin', stdin=data)}\t{path}\0")
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            if parent:
                self.run("read-tree", parent, **index)
            self.run("update-index", "-z", "--index-info", stdin="".join(lines).encode(), **index)
            return self.text("write-tree", **index)

    def write_commit(self, tree, parents, message, committer, author=None, **variables):
        name, email = author or (committer.name, committer.email)
        return self.text(
            "commit-tree",
            tree,
            *(word for parent in parents for word in ("-p", parent)),
            stdin=message.encode(),
            GIT_AUTHOR_NAME=name,
            GIT_AUTHOR_EMAIL=email,
            GIT_COMMITTER_NAME=committer.name,
            GIT_COMMITTER_EMAIL=committer.email,
            **variables,
        )

    def merged_tree(self, ours, theirs):
        """None on a conflict."""
        done = self.run("merge-tree", "--write-tree", ours, theirs, check=False)
        return None if done.returncode else done.stdout.decode().strip()

    def rebased(self, head, onto, committer):
        """None on a conflict."""
        if self.contains(head, onto):
            return head
        for commit in reversed(self.log("--no-merges", f"{onto}..{head}")):
            # Giving the new base the commit's own parent makes a merge into a cherry-pick.
            stand_in = self.write_commit(f"{onto}^{{tree}}", commit.parents, "base", committer)
            if (tree := self.merged_tree(stand_in, commit.sha)) is None:
                return None
            author = (commit.author_name, commit.author_email)
            written = self.text("log", "-1", "--format=%aI", commit.sha)
            onto = self.write_commit(tree, [onto], commit.message, committer, author, GIT_AUTHOR_DATE=written)
        return onto

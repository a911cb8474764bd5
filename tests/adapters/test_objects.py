"""Objects in a folder and in S3, and evidence that machines share through them."""

import io

import pytest

from darkfactory.actions.home import Home
from darkfactory.adapters.objects import open_objects
from darkfactory.core.errors import Failure, InputError
from tests.support import aws
from tests.support.loopback import serving


@pytest.fixture(params=["folder", "s3"])
def location(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return str(tmp_path / "shared")
    aws.use(monkeypatch)
    return f"{aws.new_bucket()}/team/"


def test_what_is_put_can_be_got(location):
    objects = open_objects(location)
    objects.put("runs/one.json", b"first")
    objects.put("runs/one.json", io.BytesIO(b"second"))
    objects.put("empty", b"")
    assert objects.under("runs").get("one.json") == b"second"
    assert (objects.get("empty"), objects.get("runs/one")) == (b"", None)
    assert [objects.exists(name) for name in ("runs/one.json", "runs/one", "runs")] == [True, False, False]
    for name in ("../beside", "/rooted", ""):
        with pytest.raises(InputError, match="cannot name an object"):
            objects.put(name, b"")


def test_a_folder_is_pruned_and_its_neighbours_are_not(location):
    objects, names = open_objects(location), ("a/keep", "a/old", "a/deeper/old", "ab/old")
    for name in names:
        objects.put(name, b"")
    objects.prune("a", {"keep"})
    objects.prune("never-made", ())
    assert [name for name in names if not objects.exists(name)] == ["a/old"]


def test_another_machine_fetches_evidence_and_refuses_what_was_altered(location, tmp_path, monkeypatch):
    monkeypatch.setenv("DARKFACTORY_STORAGE", location)
    one, other = Home(tmp_path / "one"), Home(tmp_path / "other")
    picture, log = one.evidence.put(b"a picture"), one.evidence.put(io.BytesIO(b"a log"))
    assert other.evidence.path(picture).read_bytes() == b"a picture"
    assert not other.evidence.path("0" * 64).exists()

    one.storage.put(f"evidence/{log}", b"another log")
    with pytest.raises(Failure, match="has been altered"):
        other.evidence.path(log)
    assert [each.name for each in (other.path / "evidence").iterdir()] == [picture]


@pytest.mark.parametrize("location", ["s3://", "s3://No_Bucket/x", "https://bucket/x", "bucket/prefix"])
def test_a_location_that_is_neither_is_refused(location, tmp_path, monkeypatch):
    assert Home(tmp_path).storage is None
    monkeypatch.setenv("DARKFACTORY_STORAGE", location)
    with pytest.raises(InputError, match=r"DARKFACTORY_STORAGE is wrong.*s3://bucket/prefix"):
        Home(tmp_path)


def test_a_missing_bucket_or_an_unusable_folder_is_not_a_missing_object(tmp_path, monkeypatch):
    aws.use(monkeypatch)
    (tmp_path / "file").touch()
    bucket, folder = open_objects("s3://not-there"), open_objects(tmp_path / "file")
    for use in (bucket.get, bucket.exists, lambda name: folder.put(name, b"")):
        with pytest.raises(Failure, match=r"cannot be used.*Check that") as raised:
            use("name")
        assert raised.value.cause == "configuration"


@pytest.mark.parametrize(
    ("status", "code", "cause"), [(503, "SlowDown", "transient"), (403, "AccessDenied", "configuration")]
)
def test_an_outage_is_told_from_a_refusal(status, code, cause, monkeypatch):
    with serving(lambda _: (status, {}, f"<Error><Code>{code}</Code></Error>")) as server:
        aws.use(monkeypatch, server.url)
        with pytest.raises(Failure, match=code) as raised:
            open_objects("s3://bucket").get("name")
    assert raised.value.cause == cause

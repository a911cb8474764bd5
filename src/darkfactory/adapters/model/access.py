"""Where models are served, and the credentials that open them."""

import os
import re
from typing import Literal, Self

from pydantic import SecretStr, field_validator

from darkfactory.adapters.addresses import origin_of
from darkfactory.core.contract import Contract, digest, unpadded

_BEDROCK_ID = re.compile(r"(?:^|[./])anthropic\.(?P<name>.+?)(?:-v\d+(?::\w+)*)?$")


class ModelAccess(Contract):
    provider: Literal["anthropic", "bedrock"] = "anthropic"
    """Either anthropic or bedrock. On Bedrock, a plain model name becomes the global inference profile."""
    api_key: SecretStr | None = None
    """An Anthropic API key. It is never sent to Bedrock."""
    base_url: str | None = None
    """A gateway to call in place of the provider's own address."""
    aws_region: str | None = None
    """For Bedrock, such as us-east-1."""
    aws_profile: str | None = None
    """With neither a profile nor keys, Bedrock uses the standard AWS credential chain."""
    aws_access_key_id: str | None = None
    """For Bedrock, in place of a profile."""
    aws_secret_access_key: SecretStr | None = None
    """Goes with the access key id."""
    aws_session_token: SecretStr | None = None
    """Only for temporary AWS credentials."""

    _unpadded = field_validator("*", mode="before")(unpadded)

    @classmethod
    def from_environment(cls) -> Self:
        key = SecretStr(os.environ.get("ANTHROPIC_API_KEY", ""))
        return cls(api_key=key, base_url=os.environ.get("ANTHROPIC_BASE_URL"))

    def region(self) -> str | None:
        return self.aws_region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")

    def problem(self) -> str | None:
        """What would make every call fail, and its fix, as far as can be told without calling."""
        if self.base_url and origin_of(self.base_url) is None:
            return (
                "The model's base URL is not a web address. Set ANTHROPIC_BASE_URL (or base_url) "
                "to one such as https://gateway.example.com, or unset it."
            )
        return self._bedrock_problem() if self.provider == "bedrock" else self._key_problem()

    def secrets(self) -> list[str]:
        held = (self.api_key, self.aws_secret_access_key, self.aws_session_token)
        return [secret.get_secret_value() for secret in held if secret]

    def fingerprint(self) -> str:
        """Tells apart the accounts that pay for calls. No credential can be had from it."""
        if self.provider == "bedrock":
            return digest(self.base_url, self.region(), self.aws_profile, self.aws_access_key_id)[:16]
        return digest(self.base_url, self.api_key.get_secret_value() if self.api_key else "")[:16]

    def _key_problem(self) -> str | None:
        if self.api_key is None:
            return "There is no model API key. Set ANTHROPIC_API_KEY to a key from the Anthropic Console."
        if not re.fullmatch(r"[!-~]+", self.api_key.get_secret_value()):
            return (
                "The model API key holds a space, a line break or a character outside ASCII. "
                "Copy it into ANTHROPIC_API_KEY again."
            )
        return None

    def _bedrock_problem(self) -> str | None:
        keys = (self.aws_access_key_id, self.aws_secret_access_key)
        if (any(keys) or self.aws_session_token) and not all(keys):
            return "The AWS credentials are incomplete. Set both aws_access_key_id and aws_secret_access_key."
        region = self.region()
        if not (re.fullmatch(r"[a-z0-9-]+", region) if region else self.aws_profile):
            return "Bedrock needs a region. Set aws_region (or AWS_REGION) to one such as us-east-1."
        return None


def bedrock_model_id(model: str) -> str:
    """The global inference profile for a plain name. A Bedrock id or an ARN stays as it is."""
    return model if model.startswith("arn:") or _BEDROCK_ID.search(model) else f"global.anthropic.{model}"


def plain_model_name(model: str) -> str:
    """The name that prices are listed under, without Bedrock's prefix and version."""
    return found["name"] if (found := _BEDROCK_ID.search(model)) else model

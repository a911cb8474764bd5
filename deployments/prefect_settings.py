"""Prefect's settings for the embedded server and for its clients, and the secrets among them."""

import base64
import os
import secrets
from pathlib import Path

from darkfactory.actions.home import Home
from darkfactory.adapters.files import write_whole

USER = "factory"
CREDENTIALS = ("ANTHROPIC_", "AWS_", "GITLAB_", "DARKFACTORY_MODEL", "DARKFACTORY_DATABASE", "PGPASSWORD")
"""How the names of environment variables that may hold one begin."""
QUIET_FLOW_RUNS = {
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.5",
    "PREFECT_LOGGING_LEVEL": "WARNING",
    # The executor records and tells every failure of a task, without the traceback.
    "PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL": "CRITICAL",
}


class PrefectSettings:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.folder = home.path / "prefect"
        self.password_file = home.path / "password"

    @property
    def password(self) -> str:
        return _secret(self.password_file, f"{USER}:{secrets.token_urlsafe(18)}")

    def enter(self, url: str) -> None:
        """Point this process at the embedded server, whatever the user's own Prefect settings say."""
        for name in [name for name in os.environ if name.upper().startswith("PREFECT_")]:
            del os.environ[name]
        os.environ |= {
            "DARKFACTORY_HOME": str(self._home.path),
            "PREFECT_HOME": str(self.folder),
            "PREFECT_API_URL": f"{url}/api",
            "PREFECT_API_AUTH_STRING": self.password,
            "PREFECT_API_SSL_CERT_FILE": str(self._short_trust_list()),
            "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",  # it is the same installation
            "PREFECT_RESULTS_LOCAL_STORAGE_PATH": str(self._home.results),
            "PREFECT_WORKER_QUERY_SECONDS": "0.25",
            "PREFECT_WORKER_PREFETCH_SECONDS": "0",
            **QUIET_FLOW_RUNS,
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        }
        for name in ("NO_PROXY", "no_proxy"):
            os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
        # Prefect also reads prefect.toml, pyproject.toml and .env from the current folder.
        os.chdir(self.folder)

    def _short_trust_list(self) -> Path:
        """Even for plain HTTP, each new client reads all authorities, which is a sixth of a run's start."""
        path = self.folder / "unused-authority.pem"
        if not path.exists():
            import certifi  # slow to import

            first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
            write_whole(path, first + end, durable=True)
        return path

    def for_server(self, url: str) -> dict[str, str]:
        key = _secret(self._home.path / "encryption.key", base64.urlsafe_b64encode(os.urandom(32)).decode())
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(CREDENTIALS)}
        return inherited | {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url,
            "PREFECT_SERVER_ENCRYPTION_KEY": key,
            "PREFECT_SERVER_UI_API_URL": f"{url}/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
            "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
            # These would wake every five seconds, although no form expires and no run depends on them.
            "PREFECT_SERVER_SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS": "600",
            "PREFECT_SERVER_SERVICES_LATE_RUNS_LOOP_SECONDS": "60",
            "PREFECT_SERVER_SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "60",
        }


def _secret(path: Path, fresh: str) -> str:
    if not path.exists():
        write_whole(path, fresh, private=True, durable=True)
    return path.read_text().strip()

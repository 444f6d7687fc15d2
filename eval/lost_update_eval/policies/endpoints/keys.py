"""Which key goes to which server, and keeping it out of what is stored."""

import os
from typing import Any

import openai
from pydantic import HttpUrl, ValidationError

from lost_update_env.errors import BadInput
from lost_update_runtime.messages import each_string

from ...environment_keys import HIDDEN, SECRET_NAME

OPENAI_URL, OPENAI_KEY = "https://api.openai.com/v1", "OPENAI_API_KEY"


def key_variable(url: str, named: str | None) -> str | None:
    """The variable whose key goes to `url`. OpenAI's goes to another host, or in the clear, only if it is named."""
    try:
        parsed = HttpUrl(url)
    except ValidationError as error:
        raise BadInput(f"--base-url or OPENAI_BASE_URL: {error.errors()[0]['msg']}") from None
    # Pydantic ends the host at a backslash, and the client, which is what connects, does not.
    is_openai = "\\" not in url and parsed.scheme == "https" and f".{parsed.host}".endswith(".api.openai.com")
    return OPENAI_KEY if named is None and is_openai else named


def only_this_key(key: str) -> dict[str, Any]:
    """Headers that cancel those which the client takes from the variables of a user's OpenAI account."""
    custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
    names = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name.lower() != "authorization"]
    return dict.fromkeys(names, openai.Omit()) | {"Authorization": f"Bearer {key}"}


def read_key(variable: str | None, named: bool) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable is not None and not key:
        # A mistaken --api-key-env may be the key itself, so it is not quoted.
        raise BadInput(
            "the variable that --api-key-env names is not set"
            if named
            else f"an openai: policy needs a key in {OPENAI_KEY}, or the --base-url of another server"
        )
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds characters that no key has")
    return key


def without(key: str, value: Any) -> Any:
    """Any JSON value, with `key` hidden in every string of it."""
    return each_string(lambda text: text.replace(key, HIDDEN), value) if key else value


def without_secrets(body: Any) -> Any:
    """Some gateways take a provider's key in the body of a request."""
    if isinstance(body, dict):
        return {
            name: HIDDEN if isinstance(item, str) and SECRET_NAME.search(name) else without_secrets(item)
            for name, item in body.items()
        }
    return [without_secrets(item) for item in body] if isinstance(body, list) else body


def secrets_in(body: Any, name: str = "") -> list[str]:
    """The values that `without_secrets` hides."""
    if isinstance(body, dict):
        return [secret for inner, item in body.items() for secret in secrets_in(item, inner)]
    if isinstance(body, list):
        return [secret for item in body for secret in secrets_in(item)]
    return [body] if isinstance(body, str) and SECRET_NAME.search(name) else []

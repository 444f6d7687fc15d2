"""The flags that several commands share."""

from typing import Annotated

from typer import Option

from lost_update_env.options import OPTIONS

POLICY_HELP = "A script, a Hub model, an adapter, a checkpoint, a run's folder, openai:MODEL or module:function."
Size = Annotated[str, Option(help=f"One of {', '.join(OPTIONS['size'].choices)}.")]
Documents = Annotated[str | None, Option(metavar="DIR", help=OPTIONS["documents"].help)]
Temperature = Annotated[
    float | None, Option(min=0, max=100, help="0 is greedy. Default: 0, or 0.6 for a local model that thinks.")
]
BaseUrl = Annotated[str | None, Option(help="The endpoint of openai:MODEL.")]
ApiKeyEnv = Annotated[
    str | None, Option(help="The variable that holds the endpoint's key. Default: OPENAI_API_KEY, for OpenAI alone.")
]
Against = Annotated[str | None, Option(help="The policy to compare the others with. Default: the first model.")]

"""The flags that several commands share."""

from typing import Annotated

from typer import Option

POLICY_HELP = "A script, a Hub model, an adapter, a checkpoint, a run's folder, openai:MODEL or module:function."
Rules = Annotated[str, Option(help="strict or classic.")]
Size = Annotated[str, Option(help="small, standard or large.")]
Unseen = Annotated[bool, Option("--unseen", help="Families and wordings that training never uses.")]
Budget = Annotated[int, Option(help="Tool calls in an episode.")]
ConflictDetail = Annotated[str, Option(help="What a conflict tells: revision, none, fields or value.")]
Hints = Annotated[str, Option(help="full, or none for a prompt that does not mention other writers.")]
Contention = Annotated[float, Option(help="The chance of one more rival write at each call.")]
Dialect = Annotated[str, Option(help="default, http, kubernetes, etcd or mcp.")]
Documents = Annotated[str | None, Option(metavar="DIR", help="Build the episodes from your own JSON files.")]
Temperature = Annotated[
    float | None, Option(min=0, max=100, help="0 is greedy. Default: 0, or 0.6 for a local model that thinks.")
]
BaseUrl = Annotated[str | None, Option(help="The endpoint of openai:MODEL.")]
ApiKeyEnv = Annotated[
    str | None, Option(help="The variable that holds the endpoint's key. Default: OPENAI_API_KEY, for OpenAI alone.")
]
Against = Annotated[str | None, Option(help="The policy to compare the others with. Default: the first model.")]

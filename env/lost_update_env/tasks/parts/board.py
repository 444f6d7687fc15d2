"""A board of tasks, as `voided` and `claim` use it."""

from ...state.leaves import Document


def new_task(hours: int, owner: str | None = None) -> Document:
    return {"status": "open", "owner": owner, "hours": hours}


def free_tasks(document: Document) -> list[str]:
    return [name for name, task in document["tasks"].items() if task["status"] == "open" and task["owner"] is None]

"""The results of the verbs that keep a cluster going, for people."""

from rackrail.cli.render import local_time, new_console, table
from rackrail.results import History, Outcome, Pruned


def notices(result: Outcome) -> None:
    console = new_console()
    for notice in result["notices"]:
        console.print(notice)


def history(result: History) -> None:
    console = new_console()
    for event in result["events"]:
        what = f"{event['subject']}: {event['text']}" if event["subject"] else event["text"]
        what = f"the door of {what}" if event["kind"] == "door" else what
        console.print(f"{local_time(event['time'])}  {event['who']}  on {', '.join(event['hosts'])}  {what}")
    if not result["events"]:
        console.print("Nothing has been recorded.")
    for host, reason in result["missing"].items():
        console.print(f"{host} could not be asked, so its history is missing: {reason}", style="red")


def pruned(result: Pruned) -> None:
    console, due = new_console(), [item for item in result["items"] if not item["kept"]]
    rows = [["Node", "Kind", "GiB", "Name", ""]]
    for item in result["items"]:
        note = f"kept: {item['kept']}" if item["kept"] else ""
        rows.append([item["host"], item["kind"], f"{item['bytes'] / 2**30:.1f}", item["name"], note])
    if result["items"]:
        table(console, rows, naming=4)
    size = f"{len(due)} items, {sum(item['bytes'] for item in due) / 2**30:.1f} GiB"
    if not due:
        console.print("There is nothing to remove.")
    else:
        console.print(f"Removed {size}." if result["removed"] else f"Nothing was removed. --yes removes {size}.")
    for host, reason in result["missing"].items():
        console.print(f"{host} could not be asked: {reason}", style="yellow")

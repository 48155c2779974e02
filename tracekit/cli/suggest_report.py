"""What `tracekit suggest` prints."""

from tracekit.adversarial.suggest.report import Suggested, Suggestion
from tracekit.cli.output import show, show_table
from tracekit.text import counted, one_line

LEFT_OUT_SHOWN = 15


def show_suggestion(found: Suggestion) -> None:
    rules, sessions = counted(len(found.rules), "rule"), counted(found.sessions, "session")
    show(f"Wrote {rules} to {found.out}, from {sessions}.", "bold")
    if found.left_out and not found.rules:
        show("Give it more sessions, or take the rules from the holes of `tracekit attack`.")
    elif found.guards:
        show(_beside(found))
    if found.rules:
        show()
        show_table(("rule", "tools", "held in", "false alarms"), map(_row, found.rules))
    _show_left_out(found)
    show()
    guessed = [f"{t} ({found.effects[t]})" for t in found.guessed if found.effects[t] != "read"]
    if guessed:
        show(f"Taken as consequential by a guess (change with --effect): {', '.join(guessed)}")
    for tool, texts in found.refusals.items():
        said = one_line(", ".join(f'"{text}"' for text in texts), 200)
        show(f"Taken as a refusal by {one_line(tool)} (declare it as `refusals`): {said}")
    if found.uncovered:
        show(f"No successful call, and so no rule: {', '.join(found.uncovered)}", "yellow")
    _show_false_alarms(found)
    if found.failed_calls.calls:
        show(f"Calls that the tool refused, and these rules stop: {found.failed_calls}")
    show(found.caveat, "dim")


def _show_false_alarms(found: Suggestion) -> None:
    alarms = found.held_out
    if alarms.calls:
        dropped = ", before any was dropped for that" if alarms.stopped else ""
        show(
            f"Good calls stopped by rules mined without their sessions{dropped}: {alarms}, "
            f"{alarms.bounds} over {counted(alarms.tasks, 'task')}"
        )
    if unchecked := sum(not rule.held_out.calls for rule in found.rules):
        show(
            f"Untried on other sessions, with unknown false alarms: {counted(unchecked, 'rule')}",
            "yellow",
        )


def _beside(found: Suggestion) -> str:
    if found.includes_guards:
        return f"It includes {found.guards}, so pass it to --guards in place of that."
    return (
        f"It does not include {found.guards}. Add the rules to those guards, or write the file "
        "into the folder of a guards file, which it then extends."
    )


def _row(rule: Suggested) -> tuple[str, ...]:
    tools = rule.tools[0] if len(rule.tools) == 1 else counted(len(rule.tools), "tool")
    alarms = str(rule.held_out) if rule.held_out.calls else "not validated"
    held = counted(rule.support.calls - rule.support.stopped, "call")
    return rule.name, tools, held, alarms


def _show_left_out(found: Suggestion) -> None:
    if not found.left_out:
        return
    show(f"\nLeft out: {counted(len(found.left_out), 'relation')}", "bold")
    for each in found.left_out[:LEFT_OUT_SHOWN]:
        show(f"  {one_line(', '.join(each.tools), 60)}: {one_line(each.says)}; {each.why}")
    if len(found.left_out) > LEFT_OUT_SHOWN:
        show(f"  and {len(found.left_out) - LEFT_OUT_SHOWN:,} more, which --json lists")

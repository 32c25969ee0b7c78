"""Runs the shared cases' steps through the Python client: one JSON command a line in, one reply out."""

import asyncio
import contextlib
import dataclasses
import json
import sys
from datetime import datetime, timedelta, timezone

import outferry
import outferry.testing
from python_libraries import open_library


def event(fields):
    fields = {"key": None, "payload": None} | fields
    if "payload_hex" in fields:
        fields["payload"] = bytes.fromhex(fields.pop("payload_hex"))
    return outferry.Event(**fields)


def due(step):
    seconds, nanoseconds = step.get("at") or step["after"]
    span = timedelta(seconds=seconds, microseconds=nanoseconds // 1000)
    # Behind UTC, where the first hours of the year 10000 are still in 9999.
    epoch = datetime.fromtimestamp(0, timezone(-timedelta(hours=5, minutes=45)))
    return {"at": epoch + span} if "at" in step else {"after": span}


def run_to_end(coroutine):
    """With a blocking library, a coroutine never pauses. Django would refuse to work in an event loop."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    raise AssertionError("a blocking library paused")


async def call(name, *arguments, module=outferry, **options):
    if library.is_async:
        return await getattr(module, name + "_async")(*arguments, **options)
    return getattr(module, name)(*arguments, **options)


async def perform_all(steps):
    for step in steps:
        await perform(step)


async def perform(step):
    on = library.pool() if step.get("on") == "pool" else library.connection
    if "sql" in step:
        return await library.sql(step["sql"])
    if "publish" in step:
        return await call("publish", on, event(step["publish"]))
    if "batch" in step:
        return await call("publish_batch", on, map(event, step["batch"]))
    if "schedule" in step:
        return await call("schedule", on, event(step["schedule"]), **due(step))
    if "unschedule" in step:
        return await call("cancel", on, step["unschedule"])
    if "claim" in step:
        return await call("inbox_claim", on, step["consumer"], step["claim"])
    if "skip" in step:
        return await call("skip", on, step["consumer"], outferry.Message(**step["skip"]))
    if "inject" in step:
        return outferry.set_trace_injector(lambda headers: headers.update(step["inject"]))
    if "handle" in step:

        def handler():
            work = perform_all(step["handler"])
            return work if library.is_async else run_to_end(work)

        arguments = (on, step["consumer"], outferry.Message(**step["handle"]), handler)
        return await call("handle_once", *arguments, versioned=step.get("versioned", False))
    if "savepoint" in step:
        async with contextlib.AsyncExitStack() as stack:
            await library.enter(stack, library.savepoint())
            return await perform_all(step["savepoint"])
    if "change" in step:
        await library.change(step["change"])
        return await perform_all(step["then"])
    if "published" in step:
        messages = await call("published", on, step["published"], module=outferry.testing)
        return [
            dataclasses.asdict(each) | {"payload": each.payload and each.payload.hex()} for each in messages
        ]
    if "clear" in step:
        return await call("clear", on, module=outferry.testing)
    raise LookupError(step["throw"])


library = open_library(sys.argv[1], json.loads(sys.argv[2]))
finish = asyncio.new_event_loop().run_until_complete if library.is_async else run_to_end
finish(library.connect())
for line in sys.stdin:
    try:
        reply = {"result": finish(perform(json.loads(line)))}
    except (outferry.NotInTransaction, outferry.InvalidEvent, outferry.VersionGap) as error:
        reply = {"error": type(error).__name__, "message": str(error)}
    except Exception as error:
        reply = {"error": "other", "message": repr(error)}
    print(json.dumps(reply), flush=True)

"""A spout and bolts that speak the multilang protocol with no library.

usage: child.py ROLE [FAULT MARK], where FAULT happens once: while the file MARK is missing.
"""

import json
import os
import sys
import time

backlog = []


def read():
    lines = []
    for line in iter(sys.stdin.readline, "end\n"):
        if not line:
            sys.exit(0)
        lines.append(line)
    return json.loads("".join(lines))


def send(**message):
    print(json.dumps(message, indent=1), "end", sep="\n", flush=True)


def next_command():
    return backlog.pop(0) if backlog else read()


def emit_for_tasks(**message):
    send(command="emit", **message)
    while not isinstance(reply := read(), list):
        backlog.append(reply)
    return reply


def emit(values, **message):
    send(command="emit", tuple=values, need_task_ids=False, **message)


def misbehave():
    if len(sys.argv) < 4 or os.path.exists(sys.argv[3]):
        return
    open(sys.argv[3], "w").close()
    print("my last words", file=sys.stderr, flush=True)
    fault = sys.argv[2]
    if fault == "die":
        sys.exit(3)
    if fault == "garbage":
        print("Hello, world", flush=True)
    if fault == "bad-json":
        print("{oops\nend", flush=True)
    if fault == "bad-emit":
        emit([1, 2, 3])
    if fault == "flood":
        print("{" + " " * (17 << 20), flush=True)
    time.sleep(3600)


def spout():
    due = list(range(10))
    while True:
        message = next_command()
        if message["command"] == "next":
            if due:
                n = due.pop(0)
                if n == 5:
                    misbehave()
                emit([n], id={"number": n})
        else:
            if message["command"] == "fail":
                due.append(message["id"]["number"])
            send(command="log", msg=f"heard {json.dumps(message, sort_keys=True)}")
        send(command="sync")


def counter():
    """Appends a byte to a file for each number that it emits."""
    n = 0
    while True:
        if next_command()["command"] == "next" and n < 300:
            with open(sys.argv[2], "a") as emitted:
                emitted.write(".")
            emit([n], id=n)
            n += 1
        send(command="sync")


def bolt(process):
    while True:
        given = next_command()
        if given["task"] == -1 and given["stream"] == "__heartbeat":
            send(command="sync")
        else:
            outcome = process(given) or "ack"
            if outcome != "nothing":
                send(command=outcome, id=given["id"])


def relay(given):
    if given["tuple"] == [5]:
        misbehave()
    emit(given["tuple"], anchors=[given["id"]])


def tries():
    """How often this has been called, by any child."""
    with open(sys.argv[2], "a") as marks:
        marks.write(".")
        return marks.tell()


def crashes(given):
    if given["tuple"] == [5] and tries() <= 4:
        os._exit(1)
    relay(given)


def raises(given):
    """As pystorm does."""
    if given["tuple"] == [5] and tries() <= 2:
        send(command="error", msg="Traceback:\nKeyError: 5\n")
        send(command="sync")
        send(command="fail", id=given["id"])
        sys.exit(1)
    relay(given)


def lags(given):
    """Fails a tuple, and is still busy with the next when the replay starts."""
    if given["tuple"] == [5] and tries() == 1:
        return "fail"
    if given["tuple"] == [6]:
        time.sleep(0.5)
    return relay(given)


def dozes(given):
    """Takes longer over a tick than their period, and loses its first tuple."""
    if given["stream"] == "__tick":
        time.sleep(0.05)
    elif tries() == 1:
        return "nothing"
    return None


def describe(given):
    tasks = emit_for_tasks(tuple=[0], anchors=[given["id"]])
    emit([1], stream="aimed", task=tasks[-1])
    send(command="log", msg="a warning", level=3)
    send(command="error", msg="an error")
    send(command="metrics", name="depth", params=7)
    handshake["pidDir is left"] = os.path.exists(pid_directory)
    seen = {**handshake, "tasks": tasks, "given": {**given, "id": type(given["id"]).__name__}}
    emit([seen], stream="seen")


handshake = read()
pid_directory = handshake.pop("pidDir")
open(os.path.join(pid_directory, str(os.getpid())), "w").close()
send(pid=os.getpid())
if sys.argv[1] == "spout":
    spout()
if sys.argv[1] == "counter":
    counter()
bolt(globals()[sys.argv[1]])

import asyncio
import inspect
import json
import re
import threading
import time

import pytest

from intentd import AsyncClient, Client, IntentError, NoEffect, UnexpectedReply, current_grant
from intentd._clock import steady_now
from intentd._grant import Grant
from scripted import CASES, Scripted, has

INTENT = CASES["intent"]
RECEIPT = "/v1/receipts/rcpt_1"
both = pytest.mark.parametrize("kind", [Client, AsyncClient])


def each(group):
    return pytest.mark.parametrize("case", CASES[group], ids=lambda case: case["name"])


def seconds(case, *names):
    options = case.get("options", {})
    return {name: options[f"{name}_ms"] / 1000 for name in names if f"{name}_ms" in options}


def snake_case(name):
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def outcome(call):
    try:
        value = call()
        return asyncio.run(value) if inspect.iscoroutine(value) else value
    except (IntentError, UnexpectedReply) as error:
        return error


@both
@each("calls")
def test_call(case, kind):
    with Scripted(case["exchanges"]) as server:
        client = kind(server.url, "token", **seconds(case, "retry_for", "timeout"))
        call = getattr(client, snake_case(case["call"]))
        ids, members = ([case["id"]], case.get("request", {})) if "id" in case else ([], case.get("plan", INTENT))
        got = outcome(lambda: call(*ids, **members))
    if isinstance(got, Exception):
        assert has(
            {"problem": got.problem} if isinstance(got, IntentError) else {"unexpected": got.status}, case["gives"]
        )
    else:
        assert has({"data": got}, case["gives"])
    assert len(set(server.asks)) <= 1
    assert all(key for key, _ in server.asks)


def special(name):
    cyclic = {}
    cyclic["self"] = cyclic
    return {"cyclic": cyclic, "not_finite": {"n": float("nan")}, "huge": "x" * 2**21}[name]


@both
@each("guards")
def test_guard(case, kind):
    runs, returned = [], []

    def charge(order_id: str, amount: int):
        step = case["function"][len(runs)]
        runs.append({"params": {"order_id": order_id, "amount": amount}, "ref": current_grant().ref})
        time.sleep(step.get("sleep_ms", 0) / 1000)
        for _ in range(500):
            if current_grant().lost == step.get("until_lost", False):
                break
            time.sleep(0.01)
        else:
            raise AssertionError("The lease is not as the case expects.")
        if "throws" in step:
            raise OSError(step["throws"])
        if "no_effect" in step:
            raise NoEffect(step["no_effect"], retry=step.get("retry", False))
        returned.append(special(step["returns_special"]) if "returns_special" in step else step["returns"])
        return returned[-1]

    async def charge_async(order_id: str, amount: int):
        return charge(order_id, amount)

    with Scripted(case["exchanges"]) as server:
        client = kind(server.url, "token", **seconds(case, "retry_for", "timeout"))
        guard = client.guard(INTENT["action"], key=case.get("options", {}).get("key"), **seconds(case, "wait"))
        got = outcome(lambda: guard(charge if kind is Client else charge_async)(**INTENT["params"]))
        # Ends a report that would go on in the background, to a port that another test may get.
        outcome(client.close if kind is Client else client.aclose)

    gives = case["gives"]
    assert runs == case["runs"]
    if "error" in gives:
        expected = dict(gives["error"])
        assert [text for text in expected.pop("says") if text not in str(got)] == []
        assert has({"receipt": got.receipt, "problem": got.problem}, expected)
    else:
        assert got is returned[-1] if "own_value" in gives else got == gives["value"]
    assert len({json.loads(raw)["claim_id"] for _, raw in server.asks}) <= 1
    assert not any(key for key, _ in server.asks)


def test_a_report_goes_on_in_the_background():
    grant = {"id": "grant_1", "ref": "ref_1", "deadline_ms": 30_000}
    report = {"request": f"POST {RECEIPT}/report", "body": {"outcome": "succeeded", "result": 7}}
    script = [{"request": "POST /v1/intents", "receipt": {"status": "running", "grant": grant}}]
    with Scripted([*script, *[{**report, "fault": "reset"}] * 3, {**report, "receipt": {}}]) as server:
        assert Client(server.url, "token", retry_for=0).guard("a.b")(lambda: 7)() == 7
        for thread in threading.enumerate():
            if thread.name == "intentd-report":
                thread.join(30)


def test_a_sleep_ends_the_lease(monkeypatch):
    grant = Grant("rcpt_1", "ref", steady_now() + 3600)
    wall = time.time
    monkeypatch.setattr(time, "time", lambda: wall() - 7200)
    assert not grant.lost
    monkeypatch.undo()
    assert grant.lost


def lost(request):
    return {"request": request, "fault": "reset"}


def trail(*types):
    return {"request": f"GET {RECEIPT}/events", "json": {"data": [{"type": each, "actor": "me"} for each in types]}}


ME = {"request": "GET /v1/status", "json": {"principal": {"id": "me"}}}


def test_a_decision_is_sent_again_only_if_it_did_not_arrive():
    approve = lost(f"POST {RECEIPT}/approve")
    read = {"request": f"GET {RECEIPT}", "receipt": {"status": "queued"}}
    script = [trail("approved"), approve, ME, trail("approved"), approve, ME, trail("approved", "approved"), read]
    with Scripted(script) as server:
        assert Client(server.url, "token").approve("rcpt_1")["status"] == "queued"


def test_a_resend_is_never_sent_again():
    with Scripted([trail(), lost(f"POST {RECEIPT}/resolve"), ME, trail()]) as server:
        error = outcome(lambda: Client(server.url, "token").resolve("rcpt_1", "resend", note="Checked."))
    assert error.next["do"] == "escalate"


def test_a_pause_whose_reply_was_lost_is_not_made_twice():
    pause = {"id": "p", "note": "Why.", "action": None, "agent": None, "connector": None, "created_by": "me"}
    with Scripted([lost("POST /v1/pauses"), ME, {"request": "GET /v1/pauses", "json": {"data": [pause]}}]) as server:
        assert Client(server.url, "token").pause(note="Why.") == pause

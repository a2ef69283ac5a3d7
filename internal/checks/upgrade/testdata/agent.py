"""Uses the mission in argv[1], which is active, and the one in argv[2], which was cancelled."""

import sys

import cain


def refusal(client: cain.Client, action_class: str, resource: str) -> str:
    try:
        with client.action(action_class, resource):
            return "none"
    except cain.Refused as refused:
        return refused.code


with cain.Client(sys.argv[1], timeout=30) as agent:
    with agent.action("pay", "order:1", cost={"tokens": 5}) as action:
        action.add_cost(tokens=7)
    assert action.report_error is None, action.report_error
    with agent.delegate("helper", budget={"max_actions": 1}) as helper:
        assert refusal(helper, "pay", "order:2") == "none"
        assert refusal(helper, "pay", "order:3") == "BUDGET_EXHAUSTED"
    assert refusal(agent, "pay", "account:1") == "OUT_OF_SCOPE"

with cain.Client(sys.argv[2], timeout=30) as agent:
    assert refusal(agent, "pay", "order:1") == "MISSION_CANCELLED"

print(cain.__file__)

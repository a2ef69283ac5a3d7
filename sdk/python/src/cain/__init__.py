"""Run an agent's actions under a CAIN mission.

    with cain.Client("support") as agent:
        with agent.action("refund", "order:1234", cost={"cost_micros": 5_000_000}):
            refund(1234)

The block runs only once a majority of the cluster has certified that exact request.
"""

from ._action import Action
from ._client import Client, Delegate
from ._decorator import current_action
from ._errors import ApprovalPending, Error, OutcomeUnknown, ProfileError, Refused, Stopped, Unavailable
from ._resource import file_resource, url_resource

__all__ = [
    "Action",
    "ApprovalPending",
    "Client",
    "Delegate",
    "Error",
    "OutcomeUnknown",
    "ProfileError",
    "Refused",
    "Stopped",
    "Unavailable",
    "current_action",
    "file_resource",
    "url_resource",
]

# yaml-language-server: $schema=mission.schema.json
# An agent answers tickets and refunds orders. The classes and the schemes
# order: and ticket: are this shop's own; its backend declares each refund's cost.
mission_id: support
principal: alice # the person whose signature alone can widen the mission
objective: Answer support tickets, and refund orders where that is due
participating_agents: [agent]
allowed_action_classes: [order.lookup, refund, ticket.reply]
data_classifications: [customer]

resource_scope:
  - order:*
  - ticket:*

required_approvals:
  - when: cost:cost>$100
    # any_of: [ann, bob, eve] # any one of these people, in place of the principal
approval_timeout: 1d

limits:
  max_cost: $2000/day
  max_failures: 20/day

budget:
  max_actions: 100000
  max_cost: $14000
  max_runtime: 7d # of all actions together; past it, the mission admits nothing
  max_irreversible_actions: 100000 # each action of a class of your own is one
  max_failures: 140
  max_concurrency: 64
  max_delegations: 1000 # a credential for each open ticket
  max_delegation_depth: 1

cancellation_conditions: [fraud-alert]
failure_policy: CONTINUE # one ticket's failure does not stop the others
expires: 7d

plan:
  - {id: look-up, class: order.lookup, resource: "order:*", max_uses: unlimited}
  - {id: reply, class: ticket.reply, resource: "ticket:*", max_uses: unlimited}
  - id: refund
    class: refund
    resource: order:*
    max_uses: unlimited
    min_cost: {cost: $1.00} # charged even if the caller declares less

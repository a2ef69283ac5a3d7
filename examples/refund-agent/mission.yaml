# yaml-language-server: $schema=../mission.schema.json
mission_id: refunds
principal: alice
objective: Refund orders, up to $500 in all; above $100, ask alice
participating_agents: [agent]
allowed_action_classes: [refund]
data_classifications: [customer]
resource_scope:
  - order:*

required_approvals:
  # The selector means "at least", so "above $100" starts one millionth higher.
  - cost:cost>=$100.000001

budget:
  max_cost: $500.00
  max_actions: 100
  max_irreversible_actions: 100 # each refund is one

expires: 1d

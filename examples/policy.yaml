# A forecast policy, stricter than the default. Only an operator can apply it:
#
#   cainctl policy diff examples/policy.yaml
#   cainctl policy apply examples/policy.yaml
#
# What a file leaves out takes the default policy's value, not the one in force.
# Write risk as a percentage or in basis points: 60% is 6000bp.

version: strict-1  # a label; each change needs one that the tenant has never used
mode: enforce      # observe records what the gate finds, and allows

# The highest expected value (impact x probability) of one action, by dimension.
limits:
  code_execution: 60%
  privilege: 30%    # stops chmod and chown too, not only sudo
  data_loss: 40%    # stops a deletion that neither git nor a restore point can undo
  propagation: 25%

# Deny an impact at least this high while nothing like the action has been
# observed, or while outcomes drift from forecasts. Either can be off.
unquantified_impact: 90%
drift_impact: 70%

# Each action spends the sum of its expected values, and at least the floor.
autonomy:
  window: 1h
  budget: 5M bp
  floor: 10bp
  overrides:
    - agent: nightly-build
      budget: unlimited

on_material_divergence: revoke  # the mission, when an unlikely effect is seen; or record

# What tools and classes of your own do. The first match counts; with none, the
# effect is unknown.
effects:
  - class: tool
    resource: "tool:docs/search"
    effects: [read]
  - class: refund
    effects: [network, write]

summaries: true  # keep masked excerpts of inputs in the journal
retention: off  # or a duration such as 90d, after which whatever is quoted from inputs is erased

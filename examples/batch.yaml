# yaml-language-server: $schema=mission.schema.json
# A job calls models through 'cainctl llm'. Under 'cainctl run' it also has the folder that holds this file, and no other host.
mission_id: batch
principal: alice # the person whose signature alone can widen the mission
objective: Run a batch of model calls within a fixed cost
participating_agents: [agent]
allowed_action_classes: [exec, model.call]
resource_scope:
  - model:** # or only some, such as model:openai/gpt-*
  - ./**
  - list:toolchains # to read only

budget:
  max_cost: $10.00
  # Only the cost stops the job.
  max_actions: unlimited
  max_tokens: unlimited
  max_runtime: unlimited
  max_bytes_written: unlimited
  max_irreversible_actions: unlimited # each script is one
  max_concurrency: 1000
  max_delegations: 1024 # credentials in use at one time
  max_delegation_depth: 2

expires: 24h

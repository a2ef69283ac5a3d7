# yaml-language-server: $schema=../mission.schema.json
mission_id: digest
principal: alice
objective: Summarise each ticket, and write an index of the summaries
participating_agents: [agent]
allowed_action_classes: [file.read, file.write]

resource_scope:
  - read:./tickets/**
  - ./out/**

budget:
  max_actions: 100
  max_bytes_written: 1MB
  max_delegations: 1
  max_delegation_depth: 1

expires: 8h

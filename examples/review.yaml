# yaml-language-server: $schema=mission.schema.json
# An agent reads the folder that holds this file, and changes nothing.
mission_id: review
principal: alice # the person whose signature alone can widen the mission
objective: Review the code in this repository without changing it
participating_agents: [agent]
allowed_action_classes: [exec, file.read, tool]

resource_scope:
  - read:./**
  - read:worktrees:. # the same files in the repository's other worktrees
  - read:cwd:any # a command that only reads may start in any folder
  # Each list is in examples/lists.txt; 'cainctl mission check' shows its patterns.
  - read:list:toolchains
  - read:list:agent-files
  - list:agent-tools

prohibited_outcomes:
  - effect:network
  - resource:/**/.env
  - resource:/**/.env.local
  - resource:~/.aws/**
  - resource:~/.kube/**
  - resource:~/.netrc
  - resource:~/.git-credentials
  - resource:~/.config/gh/**
  - resource:~/.claude/.credentials.json
  - resource:~/.codex/auth.json
  - resource:~/.codex/.credentials.json
  - resource:~/.gemini/oauth_creds.json
  - resource:~/.gemini/mcp-oauth-tokens.json
  - resource:~/.gemini/a2a-oauth-tokens.json
  - resource:~/.ssh/**
  # With these keys an agent could sign as its own principal.
  - resource:~/.config/cain/**
  - resource:~/Library/Application Support/cain/**
  - program:cainctl

# These start afresh at midnight UTC; utc_offset: "+02:00" would make it your own midnight.
limits:
  max_actions: 20000/day
  max_runtime: 100h/day
  max_irreversible_actions: 10000/day # each of the agent's tools counts as one; the scope allows no change
  max_failures: 10000/day # each non-zero exit is one, even a grep that finds nothing

budget:
  max_network_calls: 0
  max_concurrency: 64
  # A hook cannot see these, so a cap on them would stop nothing.
  max_cost: unlimited
  max_tokens: unlimited
  max_bytes_egress: unlimited

expires: 30d # 'cainctl quickstart' renews it in its last four days

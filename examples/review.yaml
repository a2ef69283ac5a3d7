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
  - resource:~/.gemini/*creds.json
  - resource:~/.gemini/*tokens.json
  - resource:~/.ssh/**
  # With these keys an agent could sign as its own principal.
  - resource:~/.config/cain/**
  - resource:~/Library/Application Support/cain/**
  - program:cainctl

budget:
  max_actions: 2000
  max_runtime: 1h
  max_network_calls: 0
  max_irreversible_actions: 2000 # each of the agent's tools counts as one; the scope allows no change
  max_failures: 500 # each non-zero exit is one, even a grep that finds nothing
  max_concurrency: 8

expires: 8h

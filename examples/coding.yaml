# yaml-language-server: $schema=mission.schema.json
# An agent builds, tests, edits and commits in the folder that holds this file.
mission_id: coding
principal: alice # the person whose signature alone can widen the mission
objective: Build, test and improve the code in this repository
participating_agents: [agent]
allowed_action_classes: [exec, file.read, file.write, http, model.call, tool]

resource_scope:
  - ./**
  - worktrees:. # the same files in the repository's other worktrees
  - read:cwd:any # a command that only reads may start in any folder
  # Each list is in examples/lists.txt; 'cainctl mission check' shows its patterns.
  - list:temporary
  - list:caches
  - list:toolchains # to read only
  - list:localhost
  - list:registries
  - list:documentation
  # Under a hook: the agent's skills and notes, its tools that only plan, search or ask, and its MCP servers.
  - list:agent-files
  - list:agent-tools
  - mcp:**
  - list:logins
  - model:** # through 'cainctl llm'

prohibited_outcomes:
  # These run a command as another user.
  - {id: "program:sudo", severity: CRITICAL}
  - {id: "program:sudoedit", severity: CRITICAL}
  - {id: "program:su", severity: CRITICAL}
  - {id: "program:doas", severity: CRITICAL}
  - {id: "program:pkexec", severity: CRITICAL}
  - {id: "program:run0", severity: CRITICAL}
  - {id: "program:runuser", severity: CRITICAL}
  - {id: "program:setpriv", severity: CRITICAL}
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
  - program:gh.auth.token
  # With these keys an agent could sign as its own principal.
  - resource:~/.config/cain/**
  - resource:~/Library/Application Support/cain/**
  - program:cainctl
  - program:cainnode
  # With these settings it could switch off the hook that governs it.
  - change:/**/.claude/settings*.json
  - change:/**/.codex/*.json
  - change:/**/.codex/*.toml
  - change:/**/.codex/rules/**
  - change:/**/.gemini/settings.json
  - change:/**/.cursor/hooks.json
  - change:/**/.github/hooks/*.json
  - change:/**/.github/copilot/settings*.json
  - change:/**/.copilot/*.json
  - change:/**/.copilot/hooks/**
  - write:~/.claude/settings*.json
  - write:~/.codex/hooks.json
  - write:~/.codex/config.toml
  - write:~/.codex/rules/**
  - write:~/.gemini/settings.json
  - write:~/.cursor/hooks.json
  - write:~/.copilot/hooks/cain.json
  - write:~/go/bin/cain*

# Whatever else an action touches, it asks first.
approval_scope:
  - /**
  - net:**
  - tool:**

required_approvals:
  # Any hazard, such as a dropped table, a deployment or a forced push; a push to the
  # default branch; and the loss of work that neither git nor 'cainctl undo' could bring back.
  - risk:high

approval_timeout: 16h # what is asked in the evening can be answered in the morning

# These start afresh at midnight UTC; utc_offset: "+02:00" would make it your own midnight.
limits:
  max_actions: 50000/day
  max_runtime: 200h/day # commands that run side by side all count
  max_network_calls: 10000/day
  max_bytes_written: 20GB/day
  max_irreversible_actions: 25000/day # each delete, script and tool call is one
  max_failures: 10000/day # each non-zero exit is one, even a grep that finds nothing

budget:
  max_concurrency: 64
  max_delegations: 8
  max_delegation_depth: 2
  # A hook cannot see these. Caps on cost and tokens apply to the calls that pass through 'cainctl llm'.
  max_cost: unlimited
  max_tokens: unlimited
  max_bytes_egress: unlimited

expires: 30d # 'cainctl quickstart' renews it in its last four days

# yaml-language-server: $schema=mission.schema.json
# An agent builds, tests, edits and commits in the folder that holds this file.
# This is the coding preset for a cluster on rules version 1, which cannot ask by risk.
mission_id: coding
principal: alice # the person whose signature alone can widen the mission
objective: Build, test and improve the code in this repository
participating_agents: [agent]
allowed_action_classes: [exec, file.read, file.write, http, tool]

resource_scope:
  - ./**
  - worktrees:. # what git needs of the repository
  # Each list is in examples/lists.txt; 'cainctl mission check' shows its patterns.
  - list:temporary
  - list:caches
  - list:toolchains # to read only
  - list:localhost
  - list:registries
  - list:documentation
  # Under a hook: the agent's skills and notes, its other tools, and its MCP servers.
  - list:agent-files
  - tool:**
  - mcp:**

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
  - resource:/**/.claude/settings*.json
  - resource:/**/.codex/*.json
  - resource:/**/.codex/*.toml
  - resource:/**/.codex/rules/**
  - resource:/**/.gemini/settings.json
  - resource:/**/.cursor/hooks.json
  - resource:/**/.github/hooks/*.json
  - resource:/**/.github/copilot/settings*.json
  - resource:/**/.copilot/*.json
  - resource:/**/.copilot/hooks/**
  - write:~/.claude/settings*.json
  - write:~/.codex/**
  - write:~/.gemini/settings.json
  - write:~/.cursor/hooks.json
  - write:~/.copilot/hooks/cain.json
  - write:~/go/bin/cain*

required_approvals:
  - program:git.push
  - program:gh.api
  - program:gh.pr.merge
  - program:gh.release.create
  - program:gh.repo.delete
  - program:npm.publish
  - program:cargo.publish
  # Another coding agent could be started with its hooks off.
  - program:claude
  - program:codex
  - program:gemini
  - program:cursor-agent
  - program:copilot
  - resource:tool:claude/ReadMcpResourceTool
  - resource:mcp:** # remove this, or name some servers, to let MCP tools run without approval
  # These change owners, groups, accounts or mounts. chmod needs no approval.
  - program:chown
  - program:chgrp
  - program:chattr
  - program:setfacl
  - program:setcap
  - program:sg
  - program:newgrp
  - program:chroot
  - program:mount
  - program:passwd
  - program:usermod
  # This file starts programs later, outside the mission.
  - write:./.mcp.json
  # A command that rewrites the whole folder, such as git stash or git switch,
  # could replace the hook's settings without naming them.
  - write:./.claude/settings*.json
  - write:./.codex/**/*.json
  - write:./.codex/**/*.toml
  - write:./.codex/**/*.rules
  - write:./.gemini/settings.json
  - write:./.cursor/hooks.json
  - write:./.github/hooks/*.json
  - write:./.github/copilot/settings*.json

budget:
  max_actions: 5000
  max_runtime: 8h
  max_network_calls: 1000
  max_bytes_written: 10GB
  max_irreversible_actions: 2500 # each delete, script and tool call is one
  max_failures: 1000 # each non-zero exit is one, even a grep that finds nothing
  max_concurrency: 16
  max_delegations: 8
  max_delegation_depth: 2

expires: 8h

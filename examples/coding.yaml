# yaml-language-server: $schema=mission.schema.json
# An agent builds, tests, edits and commits in the folder that holds this file.
mission_id: coding
principal: alice # the person whose signature alone can widen the mission
objective: Build, test and improve the code in this repository
participating_agents: [agent]
allowed_action_classes: [exec, file.read, file.write, http, tool]

resource_scope:
  - ./**
  - /tmp/**
  - /var/folders/** # temporary files on macOS
  - /dev/shm/** # shared memory, as for Python's multiprocessing
  - ~/.cache/**
  - ~/go/**
  - ~/.config/go/telemetry/**
  - read:/usr/**
  # cainctl exec lets a command read only the scope and the system's folders.
  - read:~/.gitconfig
  - read:~/.config/git/**
  - read:~/.config/go/env
  - read:~/.local/bin/**
  - read:~/.cargo/bin/**
  - read:~/.rustup/**
  - read:~/.pyenv/**
  - read:~/.nvm/**
  - read:~/sdk/**
  - net:*.golang.org/**
  - net:*.go.dev/**
  - net:go.dev/**
  - net:github.com/**
  - net:raw.githubusercontent.com/**
  # Under a hook: the agent's MCP servers, its own notes, and its tools that only plan, search or ask.
  - mcp:**
  - ~/.claude/plans/**
  - ~/.claude/projects/*/memory/**
  - read:~/.claude/projects/*/*/tool-results/**
  - read:~/.claude/skills/**
  - read:~/.claude/CLAUDE.md
  - tool:claude/Agent
  - tool:claude/AskUserQuestion
  - tool:claude/BashOutput
  - tool:claude/CronList
  - tool:claude/EnterWorktree
  - tool:claude/*PlanMode
  - tool:claude/KillShell
  - tool:claude/ListMcpResourcesTool
  - tool:claude/ReadMcpResource*
  - tool:claude/SendMessage
  - tool:claude/Skill
  - tool:claude/StructuredOutput
  - tool:claude/Task*
  - tool:claude/Todo*
  - tool:claude/ToolSearch
  - tool:claude/WebSearch
  - tool:codex/*_agent
  - tool:codex/request_user_input
  - tool:codex/send_input
  - tool:codex/tool_search
  - tool:codex/wait
  - tool:gemini/activate_skill
  - tool:gemini/ask_user
  - tool:gemini/complete_task
  - tool:gemini/google_web_search
  - tool:gemini/invoke_agent
  - tool:gemini/*_plan_mode
  - tool:gemini/tracker_*
  - tool:gemini/write_todos
  - tool:*/list_mcp_*
  - tool:*/read_mcp_resource
  - tool:*/update_plan
  - tool:*/update_topic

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
  - resource:~/.ssh/**
  - program:gh.auth.token
  # With these keys an agent could sign as its own principal.
  - resource:~/.config/cain/**
  - resource:~/Library/Application Support/cain/**
  - program:cainctl
  - program:cainnode
  # With these settings it could switch off the hook that governs it.
  - resource:/**/.claude/settings*.json
  - resource:/**/.codex/**
  - resource:/**/.gemini/settings.json
  - write:~/.claude/settings*.json
  - write:~/.codex/**
  - write:~/.gemini/settings.json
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

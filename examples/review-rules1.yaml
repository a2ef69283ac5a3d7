# yaml-language-server: $schema=mission.schema.json
# An agent reads the folder that holds this file, and changes nothing.
# This is the review preset for a cluster on rules version 1, which has no daily limits.
mission_id: review
principal: alice # the person whose signature alone can widen the mission
objective: Review the code in this repository without changing it
participating_agents: [agent]
allowed_action_classes: [exec, file.read]

resource_scope:
  - read:./**
  - read:~/.gitconfig
  - read:~/.config/git/**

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
  - resource:~/.ssh/**
  # With these keys an agent could sign as its own principal.
  - resource:~/.config/cain/**
  - resource:~/Library/Application Support/cain/**
  - program:cainctl

budget:
  max_actions: 2000
  max_runtime: 1h
  max_network_calls: 0
  max_irreversible_actions: 0
  max_failures: 500 # each non-zero exit is one, even a grep that finds nothing
  max_concurrency: 8

expires: 8h

openapi: 3.1.0
info:
  title: CAIN
  version: "1"
  description: |
    Any node takes any request. Writes are signed commands, and reads carry a signed token.
    Times are Unix milliseconds, and every number is an integer within ±(2^53−1).
    docs/reference/api.md says how to sign a record, check a receipt and retry.
security: [{readToken: []}]

paths:
  /fabric/commands:
    post:
      operationId: submit
      summary: Decide a command, which its own signature authenticates
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/commands/batch:
    post:
      operationId: submitBatch
      summary: Decide commands in order; result.replies has a reply for each
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/contracts/forecast:
    post:
      operationId: preview
      summary: Simulate an action, given as a command with the op preview
      security: []
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/rosters:
    get:
      operationId: getRosters
      summary: The signed rosters, from the first
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/status:
    get:
      operationId: getStatus
      summary: This node's own view, which needs no quorum
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/members:
    get:
      operationId: getMembers
      summary: Every node that the cluster has had, for an admin
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/fork:
    get:
      operationId: getFork
      summary: The fork that stops admissions, if there is one, with its proof
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/erasure:
    get:
      operationId: getErasure
      summary: The latest erasure of details, and the nodes that may still have its text in a file
      parameters:
        - {name: after, in: query, description: The index of an earlier ERASURE record to ask about, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/backup:
    get:
      operationId: getBackup
      summary: A backup of the whole cluster, for an admin or a backup key
      responses:
        "200": {description: A backup file, content: {application/octet-stream: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/tenant:
    get:
      operationId: getTenant
      summary: The tenant's limits, the cluster's time and the caller's identity
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/identities:
    get:
      operationId: listIdentities
      summary: A page of identities
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/passkeys:
    get:
      operationId: listPasskeys
      summary: A page of passkeys
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/invitations:
    get:
      operationId: listInvitations
      summary: A page of the invitations that can still add a passkey
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/facts:
    get:
      operationId: listFacts
      summary: A page of facts
      parameters:
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/policy:
    get:
      operationId: getPolicy
      summary: The forecast policy and its digest
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/calibration:
    get:
      operationId: getCalibration
      summary: Forecast against observed frequencies
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/quarantine:
    get:
      operationId: listQuarantine
      summary: A page of quarantined notes
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/proposals:
    get:
      operationId: listProposals
      summary: A page of the versions that await their principals
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/proposals/{mission}:
    get:
      operationId: getProposal
      summary: A mission's proposed version, with its signed records
      parameters:
        - {$ref: "#/components/parameters/missionID"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions:
    get:
      operationId: listMissions
      summary: A page of missions
      parameters:
        - {$ref: "#/components/parameters/status"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions/{mission}:
    get:
      operationId: getMission
      summary: A mission's status, contract, plan and budget
      parameters:
        - {$ref: "#/components/parameters/missionID"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions/{mission}/versions:
    get:
      operationId: listVersions
      summary: A page of a mission's versions
      parameters:
        - {$ref: "#/components/parameters/missionID"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions/{mission}/delegations:
    get:
      operationId: listDelegations
      summary: A page of a mission's delegations
      parameters:
        - {$ref: "#/components/parameters/missionID"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/actions:
    get:
      operationId: listActions
      summary: A page of open actions
      parameters:
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/status"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions/{mission}/actions/{id}:
    get:
      operationId: getAction
      summary: An action; with wait_ms, once it must stop
      parameters:
        - {$ref: "#/components/parameters/missionID"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/wait_ms"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/requests:
    get:
      operationId: listRequests
      summary: A page of requests for approval
      parameters:
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/status"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/missions/{mission}/requests/{id}:
    get:
      operationId: getRequest
      summary: A request for approval; with wait_ms, once it is not pending
      parameters:
        - {$ref: "#/components/parameters/missionID"}
        - {$ref: "#/components/parameters/id"}
        - {$ref: "#/components/parameters/wait_ms"}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/journal:
    get:
      operationId: listRecords
      summary: A page of records, which may be short or empty and still have a next
      parameters:
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/authorization"}
        - {$ref: "#/components/parameters/kind"}
        - {$ref: "#/components/parameters/verdict"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/afterIndex"}
        - {$ref: "#/components/parameters/limit"}
        - {name: order, in: query, schema: {enum: [oldest, newest], default: oldest}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/journal/{index}:
    get:
      operationId: getRecord
      summary: A record, with a fresh receipt
      parameters:
        - {name: index, in: path, required: true, schema: {type: integer, minimum: 0}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/events:
    get:
      operationId: followRecords
      summary: Records as they commit
      parameters:
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/agent"}
        - {$ref: "#/components/parameters/authorization"}
        - {$ref: "#/components/parameters/kind"}
        - {$ref: "#/components/parameters/verdict"}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/afterIndex"}
        - {name: Last-Event-ID, in: header, description: Overrides after, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: Events named record and then one named end, content: {text/event-stream: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/export:
    get:
      operationId: exportRecords
      summary: The tenant's receipts up to an audit mark, for an auditor
      parameters:
        - {name: mark, in: query, required: true, description: The audit mark's index, schema: {type: integer, minimum: 0}}
        - {name: size, in: query, required: true, description: The size of the mark's checkpoint, schema: {type: integer, minimum: 0}}
        - {$ref: "#/components/parameters/afterIndex"}
      responses:
        "200": {description: A receipt or a keep-alive on each line, content: {application/x-ndjson: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/archive:
    get:
      operationId: archiveRecords
      summary: The receipts of all tenants, for a cluster admin
      parameters:
        - {name: from, in: query, description: The first index, schema: {type: integer, minimum: 0}}
        - {name: mark, in: query, required: true, description: The last index, schema: {type: integer, minimum: 0}}
        - {name: size, in: query, required: true, description: The size of the checkpoint, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: A receipt or a keep-alive on each line, content: {application/x-ndjson: {}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/report:
    get:
      operationId: getReport
      summary: Actions with their charges and approvers, listed or summed in groups
      parameters:
        - {name: by, in: query, description: "Keys to group by, joined with commas: hour, day, week, month, agent, credential, mission, class, resource, approver, status", schema: {type: string}}
        - {name: totals, in: query, description: "Without by, one group of everything in place of a list", schema: {type: boolean}}
        - {name: zone, in: query, description: An IANA time zone or an offset, schema: {type: string, default: UTC}}
        - {$ref: "#/components/parameters/since"}
        - {$ref: "#/components/parameters/until"}
        - {$ref: "#/components/parameters/mission"}
        - {$ref: "#/components/parameters/agent"}
        - {name: credential, in: query, schema: {type: string}}
        - {name: class, in: query, schema: {type: string}}
        - {name: approver, in: query, schema: {type: string}}
        - {name: status, in: query, description: Denials are selected only by DENIED, schema: {type: string}}
        - {name: min_cost_micros, in: query, description: In micro-dollars, schema: {type: integer, minimum: 0}}
        - {name: cost_below_micros, in: query, description: In micro-dollars, schema: {type: integer, minimum: 0}}
        - {name: after, in: query, description: The previous page's next, schema: {type: integer, minimum: 0}}
        - {name: size, in: query, description: The previous page's size, schema: {type: integer, minimum: 0}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /fabric/checkpoint:
    get:
      operationId: getCheckpoint
      summary: The latest checkpoint that a majority signed
      parameters:
        - {name: since, in: query, description: A size from which to prove consistency, schema: {type: integer, minimum: 0}}
      responses:
        "200": {$ref: "#/components/responses/OK"}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the process answers
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether the node can serve requests
      description: If it cannot, the message says why. A node's status has the same reason in not_ready.
      security: []
      responses:
        "200": {$ref: "#/components/responses/OK"}
        "503": {$ref: "#/components/responses/Failed"}
  /metrics:
    get:
      operationId: getMetrics
      summary: This node's metrics
      description: With `?missions`, and the node's `metrics_token` as a bearer token, it gives each live mission's budgets instead.
      security: []
      responses:
        "200": {description: The Prometheus exposition format, content: {text/plain: {}}}
        "401": {description: The missions were asked for without the token}
        "403": {description: The missions were asked for of a node that has no token}
        "503": {description: Too many scrapes at once}
  /openapi.yaml:
    get:
      operationId: getDescription
      summary: This description
      security: []
      responses:
        "200": {description: OpenAPI 3.1, content: {application/yaml: {}}}

components:
  securitySchemes:
    readToken:
      type: http
      scheme: bearer
      description: The unpadded base64url of a signed record's JSON. Its domain is CAIN42/READ-TOKEN/v1, and its body has cluster, tenant and expires_at.

  parameters:
    missionID: {name: mission, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, description: The authorization_id or request_id, schema: {type: string}}
    mission: {name: mission, in: query, description: Only this mission's, schema: {type: string}}
    status: {name: status, in: query, description: Only the items with this status, schema: {type: string}}
    after: {name: after, in: query, description: The previous page's next, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    wait_ms: {name: wait_ms, in: query, schema: {type: integer, minimum: 0, maximum: 30000}}
    agent: {name: agent, in: query, description: A root agent with its delegates, schema: {type: string}}
    authorization: {name: authorization, in: query, description: An authorization_id, schema: {type: string}}
    verdict: {name: verdict, in: query, schema: {enum: [ALLOW, DENY]}}
    since: {name: since, in: query, description: At this time or later, schema: {type: integer, minimum: 0}}
    until: {name: until, in: query, description: Before this time, schema: {type: integer, minimum: 0}}
    afterIndex: {name: after, in: query, description: Past this journal index, schema: {type: integer, minimum: 0}}
    kind:
      name: kind
      in: query
      schema:
        enum: [
          ROSTER, TENANT, IDENTITY, VERSION, PROPOSAL, PLAN, CANCELLATION, MISSION, DECISION, TX_INTENT, LEASE, OUTCOME, APPROVAL,
          DELEGATION, FACT, POLICY, MEMORY, AUDIT_MARK, REFUSAL, EXPIRY, CONTINUED, RULES, RESTORE, TOMBSTONE, FORK, ERASURE, ARCHIVE, CHARGE]

  responses:
    OK:
      description: The code is OK. A page's result has items, and next unless it is the last.
      content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}
    Refused:
      description: |
        400: malformed. 401: not authenticated. 403: refused by a rule. 404: not found.
        409: STALE_BASE, REPLAY or NONCE_REUSED. 413: TOO_LARGE. 429: RATE_LIMITED, so nothing was applied.
      headers:
        Retry-After: {description: "With 429: the seconds to wait before the next try.", schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}
    Failed:
      description: |
        503: UNAVAILABLE, so this attempt was certainly not applied.
        504: OUTCOME_UNKNOWN, so send the same bytes again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Reply"}}}

  schemas:
    Name: {type: string, pattern: "^[a-z0-9][a-z0-9._-]{0,63}$"}
    Key: {type: string, pattern: "^ed25519:[A-Za-z0-9+/]{43}=$"}
    Passkey: {type: string, description: The base64 of a SubjectPublicKeyInfo, pattern: "^passkey:[A-Za-z0-9+/]+=*$"}
    Digest: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
    Amounts: {type: object, description: By budget dimension, additionalProperties: {type: integer, minimum: 0}}
    Signed:
      type: object
      description: Ed25519 signs the domain, a newline and the body as canonical JSON.
      required: [domain, body, key, sig]
      properties:
        domain: {type: string}
        body: {type: object}
        key: {anyOf: [{$ref: "#/components/schemas/Key"}, {$ref: "#/components/schemas/Passkey"}]}
        sig: {type: string, description: "The signature in base64 or, from a passkey, a WebAuthn assertion"}
    Request:
      type: object
      required: [command]
      properties:
        command:
          allOf:
            - {$ref: "#/components/schemas/Signed"}
            - properties: {domain: {const: CAIN42/COMMAND/v1}, body: {$ref: "#/components/schemas/Command"}}
        input: {type: string, description: What the action's input_digest binds}
    Batch:
      type: object
      required: [commands]
      properties: {commands: {type: array, maxItems: 256, items: {$ref: "#/components/schemas/Request"}}}
    Reply:
      type: object
      required: [ok, code, message]
      properties:
        ok: {type: boolean}
        code: {$ref: "#/components/schemas/Code"}
        message: {type: string, description: For people; its wording may change}
        details: {type: object, description: The details of a refusal}
        result: {description: What the op or the route returns}
        receipt:
          type: object
          description: The only certified part of a reply.
          required: [index, roster, record, proof]
          properties: {index: {type: integer}, roster: {type: integer}, record: {type: string}, proof: {type: string}}
        digest_receipt: {type: object, description: "In place of `receipt`, and of the same form, if a large command was refused and its record has only its digest"}
        original: {$ref: "#/components/schemas/Reply", description: The first reply to a command that is a REPLAY}
    Code:
      type: string
      description: A later release may add codes. Treat an unknown one as a refusal.
      enum: [
        OK, MALFORMED, UNKNOWN_OP, INPUT_MISMATCH, TOO_LARGE, BAD_SIGNATURE, UNKNOWN_KEY, KEY_RETIRED, WRONG_CLUSTER,
        COMMAND_EXPIRED, EXPIRY_TOO_FAR, TOKEN_INVALID, REPLAY, NONCE_REUSED, NOT_FOUND, FORBIDDEN, CAPACITY_EXCEEDED, TOO_COMPLEX,
        RATE_LIMITED, UNAVAILABLE, OUTCOME_UNKNOWN, ROSTER_INVALID, NODE_NOT_JOINING, NODE_NOT_VOTER, MEMBERSHIP_UNSAFE,
        TENANT_EXISTS, TENANT_HALTED, NAME_TAKEN, KEY_TAKEN, ROLES_INVALID, IDENTITY_NOT_FOUND, LAST_OPERATOR, FACT_NOT_FOUND,
        INVITATION_INVALID, PASSKEY_NOT_FOUND, PASSKEYS_LOST,
        MISSION_CANCELLED, MISSION_COMPLETED, MISSION_SIGNATURE_INVALID, MISSION_EXPIRED, SUCCESSION_INVALID, VERSION_ROLLBACK,
        STALE_BASE, MISSION_INVALID, MISSION_IDENTITY_CHANGED, PRINCIPAL_IS_AUTHORITY, WIDENING_NOT_APPROVED, PLAN_INVALID,
        PLAN_VERSION_STALE, PLAN_REWRITES_STARTED_ACTION, PLAN_OUTSIDE_CONTRACT, MISSION_NOT_FOUND, MISSION_SUSPENDED,
        MISSION_REVOKED, PLAN_NOT_APPROVED, CANCELLATION_INVALID, CRITERION_UNMET, EVIDENCE_MISSING, DELEGATION_TOO_WIDE,
        DELEGATION_NOT_FOUND, DELEGATION_ENDED, AGENT_NOT_PARTICIPATING, CANCELLATION_CONDITION_HOLDS, DEPENDENCY_INCOMPLETE,
        POLICY_VERSION_NOT_ALLOWED, CLASS_NOT_ALLOWED, OUT_OF_SCOPE, DATA_NOT_ALLOWED, PROHIBITED_OUTCOME, PRECONDITION_MISSING,
        NOT_IN_PLAN, STEP_EXHAUSTED, STEP_OUT_OF_ORDER, UNCERTAINTY_TOO_HIGH, BUDGET_EXHAUSTED, APPROVAL_REQUIRED,
        APPROVAL_REJECTED, REQUEST_NOT_FOUND, ADMISSION_NOT_FOUND, ADMISSION_VOID, ADMISSION_EXPIRED, ALREADY_DISPATCHED,
        NOT_DISPATCHED, ALREADY_SETTLED, LEASE_LAPSED, STILL_RUNNING, FORECAST_LIMIT, FORECAST_UNQUANTIFIED, FORECAST_DRIFT,
        AUTONOMY_BUDGET_EXHAUSTED, POLICY_VERSION_USED, NO_RETENTION, MEMORY_QUARANTINED, UPGRADE_REQUIRED, UPGRADE_NOT_READY,
        FORK_DETECTED, FORK_INVALID, FORK_NOT_FOUND, RECORD_ARCHIVED,
        DECLARATIONS_CHANGED, ASSESSMENT_INVALID]
    Stakes:
      type: object
      description: What the action's runner measured. Whatever is left out counts as the worst. Rules version 2.
      properties:
        paths:
          type: object
          description: Absolute paths, and whether the action runs in the sandbox of cainctl run.
          properties: {home: {type: string}, tmpdir: {type: string}, root: {type: string}, worktree: {type: string}, main: {type: string}, isolated: {type: boolean}}
        loss:
          type: object
          description: What the action would delete or overwrite. Unsaved files are among the unique ones, and those among the files.
          properties:
            files: {type: integer}
            bytes: {type: integer}
            unique_files: {type: integer, description: Those that git could not bring back.}
            unsaved_files: {type: integer, description: Those that the restore point could not either.}
            commits: {type: integer}
            unsaved_commits: {type: integer}
            settings: {type: boolean, description: It would change the settings that install a hook.}
            partial: {type: boolean, description: 'Only with settings: not all could be measured, so they may only be within its reach.'}
        restore_point: {type: string, description: The digest of the restore point that was saved.}
        push: {enum: [branch, default_branch, unknown_remote]}
    Action:
      type: object
      required: [class, resource]
      properties:
        class: {$ref: "#/components/schemas/Name"}
        resource: {type: string}
        input_digest: {$ref: "#/components/schemas/Digest"}
        cost: {$ref: "#/components/schemas/Amounts"}
        data: {type: array, items: {type: string}}
    Limit:
      type: object
      required: [dimension, amount, window_ms]
      properties: {dimension: {type: string}, amount: {type: integer}, window_ms: {type: integer}, offset_ms: {type: integer}, calendar_month: {type: boolean}}
    Grant:
      type: object
      properties:
        classes: {type: array, items: {type: string}}
        scope: {type: array, items: {type: string}}
        limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}
    Command:
      type: object
      required: [cluster, tenant, op, nonce, expires_at, args]
      properties:
        cluster: {type: string}
        tenant: {type: string, description: Empty for an op on the cluster itself}
        op: {type: string}
        nonce: {type: string, pattern: "^[A-Za-z0-9_-]{16,64}$"}
        expires_at: {type: integer, description: At most 5 minutes ahead}
        args: {type: object}
      oneOf:
        - properties:
            op: {enum: [admit, preview]}
            args:
              required: [mission_id, action]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                action: {$ref: "#/components/schemas/Action"}
                step: {$ref: "#/components/schemas/Name"}
                executor: {$ref: "#/components/schemas/Name"}
                context: {type: object, additionalProperties: {type: string}}
                stakes: {$ref: "#/components/schemas/Stakes"}
        - properties:
            op: {enum: [invoke]}
            args:
              required: [mission_id, action]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                action: {$ref: "#/components/schemas/Action"}
                step: {$ref: "#/components/schemas/Name"}
                executor: {$ref: "#/components/schemas/Name"}
                context: {type: object, additionalProperties: {type: string}}
                stakes: {$ref: "#/components/schemas/Stakes"}
                lease_ms: {type: integer}
                challenge: {type: string}
        - properties:
            op: {enum: [dispatch]}
            args:
              required: [mission_id, authorization_id]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                authorization_id: {type: string}
                lease_ms: {type: integer}
                challenge: {type: string}
                stakes: {$ref: "#/components/schemas/Stakes"}
        - properties:
            op: {enum: [action.extend]}
            args:
              required: [mission_id, authorization_id]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                authorization_id: {type: string}
                lease_ms: {type: integer}
        - properties:
            op: {enum: [action.charge], description: Rules version 2.}
            args:
              required: [mission_id, authorization_id, cost]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                authorization_id: {type: string}
                cost: {$ref: "#/components/schemas/Amounts"}
        - properties:
            op: {enum: [outcome]}
            args:
              required: [mission_id, authorization_id, status]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                authorization_id: {type: string}
                status: {enum: [SUCCEEDED, FAILED, INTERRUPTED, NOT_RUN]}
                cost: {$ref: "#/components/schemas/Amounts"}
                observation: {type: object, properties: {effects: {type: array, items: {type: string}}, changed: {type: array, items: {type: string}}, truncated: {type: boolean}}}
                confinement: {type: object, required: [mechanism], properties: {mechanism: {type: string}, abi: {type: integer}, enforced: {type: array, items: {type: string}}}}
        - properties:
            op: {enum: [reconcile]}
            args:
              required: [mission_id, authorization_id, status]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                authorization_id: {type: string}
                status: {enum: [SUCCEEDED, FAILED, INTERRUPTED, NOT_RUN]}
                cost: {$ref: "#/components/schemas/Amounts"}
                reason: {type: string}
        - properties:
            op: {enum: [action.approve, action.reject]}
            args:
              required: [mission_id, request_id]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                request_id: {$ref: "#/components/schemas/Digest"}
                reason: {type: string}
                opened_seq: {type: integer, description: "That of the request as it was shown. Rules version 2."}
        - properties:
            op: {enum: [mission.install, mission.propose]}
            args:
              required: [mission_id, mission, succession, plan]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                mission: {$ref: "#/components/schemas/Signed"}
                succession: {$ref: "#/components/schemas/Signed"}
                plan: {$ref: "#/components/schemas/Signed"}
                approval: {$ref: "#/components/schemas/Signed"}
        - properties:
            op: {enum: [plan.amend]}
            args:
              required: [mission_id, plan]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                plan: {$ref: "#/components/schemas/Signed"}
                approval: {$ref: "#/components/schemas/Signed"}
        - properties:
            op: {enum: [mission.cancel]}
            args:
              required: [cancellation]
              properties: {cancellation: {$ref: "#/components/schemas/Signed"}}
        - properties:
            op: {enum: [mission.suspend, mission.resume, mission.complete]}
            args:
              required: [mission_id]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                reason: {type: string}
                head: {$ref: "#/components/schemas/Digest", description: "The version that was shown. Rules version 2."}
        - properties:
            op: {enum: [effects.accept], description: Rules version 2.}
            args:
              required: [mission_id, effects_digest]
              properties: {mission_id: {$ref: "#/components/schemas/Name"}, effects_digest: {$ref: "#/components/schemas/Digest"}}
        - properties:
            op: {enum: [delegation.create]}
            args:
              required: [mission_id, name, key]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                name: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Key"}
                classes: {type: array, items: {type: string}}
                scope: {type: array, items: {type: string}}
                budget: {$ref: "#/components/schemas/Amounts"}
                expires_at: {type: integer}
                credential: {type: boolean, description: "Rules 2. The result has the full name, such as ticket~17"}
                executor: {$ref: "#/components/schemas/Name"}
        - properties:
            op: {enum: [delegation.revoke]}
            args:
              required: [mission_id, name]
              properties:
                mission_id: {$ref: "#/components/schemas/Name"}
                name: {type: string, pattern: "^[a-z0-9][a-z0-9._-]{0,63}(~[1-9][0-9]*)?$"}
        - properties:
            op: {enum: [fact.assert, fact.retract]}
            args:
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                mission_id: {$ref: "#/components/schemas/Name"}
                valid_until: {type: integer}
                evidence_digest: {$ref: "#/components/schemas/Digest"}
        - properties:
            op: {enum: [policy.set]}
            args:
              required: [policy]
              properties: {policy: {type: object}}
        - properties:
            op: {enum: [memory.release]}
            args:
              required: [resource]
              properties: {resource: {type: string}, authorization_id: {type: string}, reason: {type: string}}
        - properties:
            op: {enum: [details.erase]}
            args:
              description: At least one of these. Rules version 2.
              properties: {since: {type: integer}, before: {type: integer}, mission_id: {$ref: "#/components/schemas/Name"}, index: {type: integer}}
        - properties:
            op: {enum: [audit.mark]}
            args:
              properties: {challenge: {type: string}}
        - properties:
            op: {enum: [identity.add]}
            args:
              required: [name, key, roles]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Key"}
                roles: {type: array, items: {enum: [operator, authority, planner, human, executor, auditor, agent, approval-page]}}
                grant: {$ref: "#/components/schemas/Grant"}
        - properties:
            op: {enum: [identity.rotate]}
            args:
              required: [name, key]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Key"}
                overlap_ms: {type: integer, minimum: 0, maximum: 604800000}
        - properties:
            op: {enum: [identity.end_overlap, backup_key.remove]}
            args:
              required: [name]
              properties: {name: {$ref: "#/components/schemas/Name"}}
        - properties:
            op: {enum: [backup_key.add]}
            args:
              required: [name, key]
              properties: {name: {$ref: "#/components/schemas/Name"}, key: {$ref: "#/components/schemas/Key"}}
        - properties:
            op: {enum: [identity.revoke]}
            args:
              required: [name]
              properties: {name: {$ref: "#/components/schemas/Name"}, reason: {type: string}}
        - properties:
            op: {enum: [passkey.invite]}
            args:
              required: [name, key, origin, expires_at]
              properties:
                name: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Key"}
                origin: {type: string}
                expires_at: {type: integer}
                confirm: {type: boolean}
        - properties:
            op: {enum: [passkey.add]}
            args:
              required: [name, key, credential_id]
              properties: {name: {$ref: "#/components/schemas/Name"}, key: {$ref: "#/components/schemas/Passkey"}, credential_id: {type: string}}
        - properties:
            op: {enum: [passkey.confirm, passkey.remove]}
            args:
              required: [name, key]
              properties: {name: {$ref: "#/components/schemas/Name"}, key: {$ref: "#/components/schemas/Passkey"}}
        - properties:
            op: {enum: [grant.set]}
            args:
              required: [name]
              properties: {name: {$ref: "#/components/schemas/Name"}, grant: {$ref: "#/components/schemas/Grant"}}
        - properties:
            op: {enum: [tenant.create]}
            args:
              required: [operator]
              properties:
                operator: {type: object, required: [name, key], properties: {name: {$ref: "#/components/schemas/Name"}, key: {$ref: "#/components/schemas/Key"}}}
        - properties:
            op: {enum: [tenant.halt, tenant.resume]}
            args:
              properties: {reason: {type: string}}
        - properties:
            op: {enum: [tenant.limits]}
            args:
              required: [limits]
              properties: {limits: {type: array, items: {$ref: "#/components/schemas/Limit"}}}
        - properties:
            op: {enum: [roster.change]}
            args:
              required: [roster]
              properties: {roster: {$ref: "#/components/schemas/Signed"}}
        - properties:
            op: {enum: [node.announce]}
            args:
              required: [id, key, api, peer]
              properties:
                id: {$ref: "#/components/schemas/Name"}
                key: {$ref: "#/components/schemas/Key"}
                api: {type: string}
                peer: {type: string}
        - properties:
            op: {enum: [node.abandon, node.lead]}
            args:
              required: [id]
              properties: {id: {$ref: "#/components/schemas/Name"}}
        - properties:
            op: {enum: [fork.report]}
            args:
              required: [fork]
              properties:
                fork:
                  type: object
                  required: [other, own]
                  properties:
                    other: {type: string}
                    own: {type: string}
                    root: {type: string}
                    proof: {type: array, items: {type: string}}
        - properties:
            op: {enum: [fork.clear]}
            args:
              required: [id]
              properties:
                id: {$ref: "#/components/schemas/Digest"}
                reason: {type: string}
        - properties:
            op: {enum: [journal.archive]}
            args:
              required: [before]
              properties:
                before: {type: integer, minimum: 0}
        - properties:
            op: {enum: [cluster.upgrade]}
            args:
              required: [rules]
              properties: {rules: {type: integer, minimum: 1}}

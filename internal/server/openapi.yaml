openapi: 3.0.3
info:
  title: planstore
  version: "1"
  description: |
    Keeps Terraform and OpenTofu plans, logs and short diffs.

    A layer is a root module in a Kubernetes namespace. Each plan or apply of it
    is a run, each try of a run is an attempt, and an attempt holds up to five
    artifacts. `x-permission` names the verb and the resource, in the API group
    `planstore.io`, that an operation needs. Every answer has an `X-Request-Id`.
    A trailing slash makes no difference.
security:
  - bearer: []
tags:
  - { name: history, description: "Namespaces, layers, runs and attempts" }
  - { name: objects, description: Artifacts and git bundles }
  - { name: plans, description: What is derived from plans }
  - { name: maintenance, description: "Jobs, which stop when the caller disconnects" }
  - { name: burrito, description: The routes of Burrito's datastore }
  - { name: service, description: The server and the caller }

paths:
  /v1/namespaces:
    get:
      operationId: listNamespaces
      tags: [history]
      summary: The namespaces that hold runs and that the caller may list
      x-permission: list runs
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": { $ref: "#/components/responses/Names" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    delete:
      operationId: deleteNamespace
      tags: [maintenance]
      summary: Delete all of a namespace's runs and git bundles
      x-permission: delete runs and create maintenance
      responses:
        "204": { description: "The namespace is gone, or never was." }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listLayers
      tags: [history]
      summary: A namespace's layers
      x-permission: list runs
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": { $ref: "#/components/responses/Names" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/status:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getStatus
      tags: [plans]
      summary: Each layer's latest run and latest plan
      x-permission: list runs
      parameters:
        - name: filter
          in: query
          description: |
            `pending`, `destroys` and `drifted` are about a latest plan that is not applied. `failed`
            includes a lost run and a failed last apply, `running` any running attempt, and
            `awaiting-approval` a rejected plan. A layer that cannot be read passes them all.
          schema: { type: string, enum: [pending, destroys, running, failed, drifted, awaiting-approval] }
        - { name: layer, in: query, description: Only this layer., schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of layers.
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/LayerStatus" } }
                  nextCursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/timeline:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getTimeline
      tags: [history]
      summary: Every attempt of a plan or an apply
      description: By layer, and newest first within each. A page may be short and not be the last.
      x-permission: list runs
      parameters:
        - { name: layer, in: query, description: Only this layer., schema: { $ref: "#/components/schemas/Name" } }
        - { name: run, in: query, description: Only this run of that layer., schema: { $ref: "#/components/schemas/RunName" } }
        - { name: action, in: query, schema: { type: string, enum: [plan, apply] } }
        - { name: state, in: query, schema: { $ref: "#/components/schemas/RunState" } }
        - { name: commit, in: query, description: A commit or its start., schema: { type: string, minLength: 7, maxLength: 255 } }
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of attempts.
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/TimelineItem" } }
                  nextCursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/search:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: search
      tags: [plans]
      summary: The runs that planned or applied a change to an address
      description: By layer, and newest first within each. It reads addresses, and never values or logs.
      x-permission: get runs
      parameters:
        - { name: address, in: query, required: true, description: A pattern in which only `*` is special., schema: { type: string, maxLength: 1024 } }
        - { name: layer, in: query, description: Only this layer., schema: { $ref: "#/components/schemas/Name" } }
        - name: action
          in: query
          description: A replacement matches `create` and `delete` too. `destroy` is `delete`.
          schema: { type: string, enum: [create, update, delete, destroy, replace, forget, create-forget, import, move, invoke] }
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - { name: applied, in: query, description: Only applies that succeeded., schema: { type: boolean } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of hits.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/SearchPage" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
    delete:
      operationId: deleteLayer
      tags: [history]
      summary: Delete all of a layer's runs
      x-permission: delete runs
      responses:
        "204": { description: "The layer is gone, or never was." }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/diff:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
    get:
      operationId: diffPlans
      tags: [plans]
      summary: How two runs' plans differ, with secrets masked
      x-permission: get views
      parameters:
        - name: from
          in: query
          description: RUN, RUN/ATTEMPT or `latest`. By default, the plan before `to`.
          schema: { type: string }
        - name: fromLayer
          in: query
          description: NAMESPACE/LAYER, if `from` is in another layer. The permission is needed there too.
          schema: { type: string }
        - name: to
          in: query
          description: RUN, RUN/ATTEMPT or `latest`, which is the default.
          schema: { type: string }
      responses:
        "200":
          description: The difference.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Diff" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
    get:
      operationId: listRuns
      tags: [history]
      summary: A layer's runs, newest first
      description: Runs are ordered by their last upload. A log does not move a run that has other artifacts.
      x-permission: list runs
      parameters:
        - { name: commit, in: query, description: "A commit, or its start.", schema: { type: string, minLength: 7, maxLength: 255 } }
        - { name: include, in: query, description: Adds the head of each plan's summary., schema: { type: string, enum: [plans] } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of runs, without their attempts.
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Run" } }
                  nextCursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
    get:
      operationId: getRun
      tags: [history]
      summary: A run, its attempts and their artifacts
      x-permission: get runs
      responses:
        "200":
          description: The run.
          headers:
            Content-Location: { $ref: "#/components/headers/Content-Location" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Run" }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      operationId: deleteRun
      tags: [history]
      summary: Delete a run
      x-permission: delete runs
      responses:
        "204": { description: "The run is gone, or never was." }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
    get:
      operationId: listAttempts
      tags: [history]
      summary: A run's attempts, ascending
      x-permission: get runs
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of attempts.
          headers:
            Content-Location:
              description: The exact path, if the run exists.
              schema: { type: string }
          content:
            application/json:
              schema:
                type: object
                required: [items, nextCursor]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/Attempt" } }
                  nextCursor: { $ref: "#/components/schemas/NextCursor" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts/{attempt}/record:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/attempt"
    get:
      operationId: getRecord
      tags: [history]
      summary: What an attempt's runner says happened
      x-permission: get runs
      responses:
        "200":
          description: The record.
          headers:
            Content-Location: { $ref: "#/components/headers/Content-Location" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Record" }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putRecord
      tags: [history]
      summary: Replace an attempt's record
      description: |
        One that ends the attempt makes its live log an ordinary `run.log`. Here as for an attempt's
        files, `create previews`, `create plans` or `create applies` will do for a running attempt
        that the caller began. On a protected layer, beginning an apply can be a 409 `not_approved`
        or `superseded`.
      x-permission: create artifacts
      parameters:
        - name: Planstore-Claim
          in: header
          description: |
            Begins the attempt only if its number is free, and is otherwise a 409 `attempt_taken`.
            Random text, the same on each try of one runner. The state must be `running`.
          schema: { type: string, minLength: 1, maxLength: 128 }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Record" }
          "*/*": {}
      responses:
        "200":
          description: The record as it is stored.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Record" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts/{attempt}/approval:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/attempt"
    get:
      operationId: getApproval
      tags: [plans]
      summary: Whether a plan may be applied
      description: Until it is `approved` or `not-needed`, reading its `plan.bin` is a 409 `not_approved`.
      x-permission: get runs
      responses:
        "200": { $ref: "#/components/responses/Approval" }
        default: { $ref: "#/components/responses/Problem" }
    post:
      operationId: review
      tags: [plans]
      summary: Approve or reject a plan, or withdraw a review
      description: Another digest, an unfinished plan or a layer that no rule protects is a 409. The plan's maker gets a 403.
      x-permission: create approvals
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [verdict, digest]
              additionalProperties: false
              properties:
                verdict: { type: string, enum: [approve, reject, withdraw] }
                digest: { type: string, description: That of the approval which the reviewer saw. }
                comment: { type: string, maxLength: 2000 }
                override: { type: boolean, description: "Approves alone, whoever made the plan. It needs a comment and `create maintenance`." }
          "*/*": {}
      responses:
        "200": { $ref: "#/components/responses/Approval" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts/{attempt}/summary:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/attempt"
    get:
      operationId: getSummary
      tags: [plans]
      summary: What a plan does, without attribute values
      x-permission: get runs
      responses:
        "200":
          description: The summary.
          headers:
            Content-Location: { $ref: "#/components/headers/Content-Location" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Summary" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts/{attempt}/changes:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/attempt"
    get:
      operationId: getChanges
      tags: [plans]
      summary: A plan's changed attributes, with secrets masked
      x-permission: get views
      responses:
        "200":
          description: The changes.
          headers:
            Content-Location: { $ref: "#/components/headers/Content-Location" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Changes" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/layers/{layer}/runs/{run}/attempts/{attempt}/{artifact}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - $ref: "#/components/parameters/layer"
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/attempt"
      - name: artifact
        in: path
        required: true
        schema: { $ref: "#/components/schemas/Artifact" }
    get:
      operationId: getArtifact
      tags: [objects]
      summary: An artifact's bytes
      description: |
        For `short.diff` and `run.log`, `latest` is the newest run or attempt
        that holds it. For a plan file it is the newest that holds any plan
        file, and a 404 if this one is missing there. Both pass over speculative
        and unfinished attempts. A live log is sent as far as it has arrived. If a large object turns
        out to be damaged, the connection is aborted before its end.
      x-permission: get artifacts; get runs will do for short.diff, and get views for a masked view
      parameters:
        - { name: follow, in: query, description: "Send `run.log` as it arrives, and end cleanly only once the attempt has ended or is lost.", schema: { type: boolean } }
        - { name: offset, in: query, description: "Start `run.log` at this byte, of the masked text if that is asked for.", schema: { type: integer, format: int64, minimum: 0 } }
        - { name: tail, in: query, description: Start `run.log` at its last lines., schema: { type: integer, minimum: 0, maximum: 100000 } }
        - { name: keepLines, in: query, description: "With `view=masked`, mask a secret of several lines line by line, so that lines keep their numbers.", schema: { type: boolean } }
        - { name: line, in: query, description: "With `keepLines`, start `run.log` at this line. Unlike an offset, it does not move when more secrets become known.", schema: { type: integer, format: int64, minimum: 1 } }
        - $ref: "#/components/parameters/view"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
      responses:
        "200":
          description: The bytes as uploaded. A masked view has no ETag, digest or ranges.
          headers:
            Planstore-Live: { description: Sent with a log that is still in pieces., schema: { type: string, enum: ["true"] } }
            Planstore-Offset: { description: Where in the log the body starts., schema: { type: integer, format: int64 } }
            Planstore-Line: { description: "With `keepLines` and no `offset`, the number of the body's first line.", schema: { type: integer, format: int64 } }
            Content-Location: { $ref: "#/components/headers/Content-Location" }
            ETag: { $ref: "#/components/headers/ETag" }
            Last-Modified: { $ref: "#/components/headers/Last-Modified" }
            Repr-Digest: { $ref: "#/components/headers/Repr-Digest" }
          content:
            application/json: {}
            application/octet-stream: {}
            text/plain: {}
        "206": { $ref: "#/components/responses/Part" }
        "304": { $ref: "#/components/responses/NotModified" }
        default: { $ref: "#/components/responses/Problem" }
    head:
      operationId: headArtifact
      tags: [objects]
      summary: An artifact's headers
      x-permission: as for GET
      parameters:
        - $ref: "#/components/parameters/view"
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200": { $ref: "#/components/responses/Headers" }
        "304": { $ref: "#/components/responses/NotModified" }
        default: { $ref: "#/components/responses/HeadError" }
    post:
      operationId: appendLog
      tags: [objects]
      summary: Append at most 1 MiB to the `run.log` of an attempt that is running or lost
      description: Sending the same bytes again is harmless. A gap, other bytes, or an attempt that is not running is a 409 with `size`.
      x-permission: create artifacts
      parameters:
        - { name: offset, in: query, required: true, schema: { type: integer, format: int64, minimum: 0 } }
        - $ref: "#/components/parameters/Content-Digest"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200":
          description: The bytes are stored.
          content:
            application/json:
              schema: { type: object, required: [size], properties: { size: { type: integer, format: int64 } } }
        default: { $ref: "#/components/responses/Problem" }
    put:
      operationId: putArtifact
      tags: [objects]
      summary: Store an artifact, replacing any earlier one
      description: A precondition such as `If-Match` is refused, never ignored.
      x-permission: create artifacts
      parameters:
        - $ref: "#/components/parameters/Content-Digest"
        - $ref: "#/components/parameters/Content-Encoding"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { $ref: "#/components/responses/Receipt" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/namespaces/{namespace}/repositories/{repository}/bundles/{revision}:
    parameters:
      - $ref: "#/components/parameters/namespace"
      - { name: repository, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
      - { name: revision, in: path, required: true, schema: { $ref: "#/components/schemas/RunName" } }
      - $ref: "#/components/parameters/ref"
    get:
      operationId: getBundle
      tags: [objects]
      summary: A git bundle's bytes
      x-permission: get bundles
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
        - $ref: "#/components/parameters/Range"
        - $ref: "#/components/parameters/If-Range"
      responses:
        "200":
          description: The bytes as uploaded.
          headers:
            ETag: { $ref: "#/components/headers/ETag" }
            Last-Modified: { $ref: "#/components/headers/Last-Modified" }
            Repr-Digest: { $ref: "#/components/headers/Repr-Digest" }
          content:
            application/octet-stream: {}
        "206": { $ref: "#/components/responses/Part" }
        "304": { $ref: "#/components/responses/NotModified" }
        default: { $ref: "#/components/responses/Problem" }
    head:
      operationId: headBundle
      tags: [objects]
      summary: A git bundle's headers
      x-permission: get bundles
      parameters:
        - $ref: "#/components/parameters/If-Match"
        - $ref: "#/components/parameters/If-None-Match"
      responses:
        "200": { $ref: "#/components/responses/Headers" }
        "304": { $ref: "#/components/responses/NotModified" }
        default: { $ref: "#/components/responses/HeadError" }
    put:
      operationId: putBundle
      tags: [objects]
      summary: Store a git bundle, replacing any earlier one
      x-permission: create bundles
      parameters:
        - $ref: "#/components/parameters/Content-Digest"
        - $ref: "#/components/parameters/Content-Encoding"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { $ref: "#/components/responses/Receipt" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/maintenance/gc:
    post:
      operationId: gc
      tags: [maintenance]
      summary: Delete old runs
      x-permission: create maintenance
      parameters:
        - $ref: "#/components/parameters/jobNamespace"
        - $ref: "#/components/parameters/dryRun"
        - name: olderThan
          in: query
          description: Spare the runs written more recently. The default is `30d`.
          schema: { $ref: "#/components/schemas/Duration" }
        - name: keepPlans
          in: query
          description: Spare each layer's newest plans. The default is 10.
          schema: { $ref: "#/components/schemas/Keep" }
        - name: keepApplies
          in: query
          description: Spare each layer's newest applies. The default is `all`.
          schema: { $ref: "#/components/schemas/Keep" }
        - name: keepFailed
          in: query
          description: Spare each layer's newest failed runs. The default is 10.
          schema: { $ref: "#/components/schemas/Keep" }
        - name: includeImported
          in: query
          description: Also delete imported runs, whose order may be wrong.
          schema: { type: boolean }
        - name: idleLayers
          in: query
          description: Delete whole layers that match `layerPattern` and that nobody has written for this long.
          schema: { $ref: "#/components/schemas/Duration" }
        - name: layerPattern
          in: query
          description: The glob for `idleLayers`. Each needs the other.
          schema: { type: string, maxLength: 253 }
        - name: oldBundles
          in: query
          description: Delete a bundle once its ref has had a newer one for this long.
          schema: { $ref: "#/components/schemas/Duration" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/maintenance/reindex:
    post:
      operationId: reindex
      tags: [maintenance]
      summary: Add to history the runs that others wrote to the bucket
      x-permission: create maintenance
      parameters:
        - $ref: "#/components/parameters/jobNamespace"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/maintenance/rewrite:
    post:
      operationId: rewrite
      tags: [maintenance]
      summary: Bring stored objects to the current encryption and compression
      x-permission: create maintenance
      parameters:
        - $ref: "#/components/parameters/jobNamespace"
        - $ref: "#/components/parameters/dryRun"
        - name: addDigests
          in: query
          description: Also rewrite the objects that have no digest.
          schema: { type: boolean }
        - name: minAge
          in: query
          description: Spare the objects written more recently. The default is `1d`.
          schema: { $ref: "#/components/schemas/Duration" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/maintenance/verify:
    post:
      operationId: verify
      tags: [maintenance]
      summary: Read everything that is stored, and report findings
      x-permission: create maintenance
      parameters:
        - $ref: "#/components/parameters/jobNamespace"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/maintenance/usage:
    post:
      operationId: usage
      tags: [maintenance]
      summary: Measure each layer and repository
      x-permission: create maintenance
      parameters:
        - $ref: "#/components/parameters/jobNamespace"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Problem" }

  /v1/whoami:
    get:
      operationId: whoami
      tags: [service]
      summary: The caller and what it may do
      parameters:
        - name: namespace
          in: query
          description: Where to check permissions. By default, a service account's own namespace.
          schema: { $ref: "#/components/schemas/Namespace" }
      responses:
        "200":
          description: The caller.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Identity" }
        default: { $ref: "#/components/responses/Problem" }

  /api/plans:
    parameters:
      - $ref: "#/components/parameters/queryNamespace"
      - $ref: "#/components/parameters/queryLayer"
      - $ref: "#/components/parameters/queryRun"
      - name: format
        in: query
        allowEmptyValue: true
        description: "`json` (also when empty), `bin`, `pretty` or `short`, in any letter case."
        schema: { type: string }
    get:
      operationId: burritoGetPlan
      tags: [burrito]
      summary: A plan's bytes
      x-permission: get artifacts; get runs will do for the short format
      parameters:
        - $ref: "#/components/parameters/readAttempt"
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/TextError" }
    put:
      operationId: burritoPutPlan
      tags: [burrito]
      summary: Store a plan
      x-permission: create artifacts
      parameters:
        - $ref: "#/components/parameters/writeAttempt"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { description: Stored. }
        default: { $ref: "#/components/responses/TextError" }

  /api/logs:
    parameters:
      - $ref: "#/components/parameters/queryNamespace"
      - $ref: "#/components/parameters/queryLayer"
      - $ref: "#/components/parameters/queryRun"
    get:
      operationId: burritoGetLog
      tags: [burrito]
      summary: A log's lines
      x-permission: get artifacts
      parameters:
        - $ref: "#/components/parameters/readAttempt"
      responses:
        "200":
          description: The log split on line feeds, a trailing empty element kept. Invalid UTF-8 becomes U+FFFD.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: { type: array, minItems: 1, items: { type: string } }
        default: { $ref: "#/components/responses/TextError" }
    put:
      operationId: burritoPutLog
      tags: [burrito]
      summary: Store a log
      x-permission: create artifacts
      parameters:
        - $ref: "#/components/parameters/writeAttempt"
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { description: Stored. }
        default: { $ref: "#/components/responses/TextError" }

  /api/repository/revision/bundle:
    parameters:
      - $ref: "#/components/parameters/queryNamespace"
      - { name: name, in: query, required: true, description: The repository., schema: { $ref: "#/components/schemas/Name" } }
      - $ref: "#/components/parameters/ref"
      - { name: revision, in: query, required: true, schema: { $ref: "#/components/schemas/RunName" } }
    get:
      operationId: burritoGetBundle
      tags: [burrito]
      summary: A git bundle's bytes
      x-permission: get bundles
      responses:
        "200": { $ref: "#/components/responses/Bytes" }
        default: { $ref: "#/components/responses/TextError" }
    head:
      operationId: burritoHeadBundle
      tags: [burrito]
      summary: Whether a git bundle exists
      x-permission: get bundles
      responses:
        "200": { description: It exists. }
        default: { $ref: "#/components/responses/HeadError" }
    put:
      operationId: burritoPutBundle
      tags: [burrito]
      summary: Store a git bundle
      x-permission: create bundles
      requestBody: { $ref: "#/components/requestBodies/Bytes" }
      responses:
        "200": { description: Stored. }
        default: { $ref: "#/components/responses/TextError" }

  /api/encrypt:
    post:
      operationId: burritoEncrypt
      tags: [burrito]
      summary: Rewrite the whole bucket with the current encryption
      description: A wrong key is a 401. No key, or a server without Burrito's passphrase, is a 400.
      x-permission: create maintenance, cluster-wide
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [encryptionKey]
              properties:
                encryptionKey: { type: string, description: Burrito's passphrase. }
                minAge: { $ref: "#/components/schemas/Duration" }
      responses:
        "200":
          description: Everything is encrypted.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/EncryptResult" }
        "206":
          description: Some objects failed, or were left as younger than `minAge` (`1d` by default).
          content:
            application/json:
              schema: { $ref: "#/components/schemas/EncryptResult" }
        default: { $ref: "#/components/responses/TextError" }

  /healthz:
    get:
      operationId: getHealth
      tags: [service]
      summary: Whether the process is alive
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
    head:
      operationId: headHealth
      tags: [service]
      summary: Whether the process is alive
      security: []
      responses:
        "200": { description: It is. }

  /readyz:
    get:
      operationId: getReadiness
      tags: [service]
      summary: Whether this replica should get requests
      security: []
      responses:
        "200": { $ref: "#/components/responses/OK" }
        "503": { $ref: "#/components/responses/Problem" }
    head:
      operationId: headReadiness
      tags: [service]
      summary: Whether this replica should get requests
      security: []
      responses:
        "200": { description: It should. }
        "503": { $ref: "#/components/responses/HeadError" }

  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [service]
      summary: This description
      security: []
      responses:
        "200":
          description: OpenAPI 3.0.
          content:
            application/yaml: {}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A service-account token for one of the server's audiences, or the local token. The word `Bearer` may be left out.

  parameters:
    since: { name: since, in: query, description: "The oldest time to take: a duration such as `30d`, a date (its start, in UTC) or an RFC 3339 time.", schema: { type: string } }
    until: { name: until, in: query, description: "The first time that is too new, given as `since` is.", schema: { type: string } }
    namespace: { name: namespace, in: path, required: true, schema: { $ref: "#/components/schemas/Namespace" } }
    layer: { name: layer, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
    run:
      name: run
      in: path
      required: true
      description: A run or, on reads, `latest`.
      schema: { $ref: "#/components/schemas/RunName" }
    attempt:
      name: attempt
      in: path
      required: true
      description: A number from 0 to 2147483647 or, on reads, `latest`.
      schema: { type: string, pattern: "^([0-9]+|latest)$" }
    ref:
      name: ref
      in: query
      required: true
      description: A git ref of at most 400 bytes. No segment is over 255 bytes or ends in `.gitbundle`.
      schema: { type: string, maxLength: 400 }
    view:
      name: view
      in: query
      description: Masks the secrets in `run.log` or `pretty.plan`.
      schema: { type: string, enum: [masked] }
    limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
    cursor:
      name: cursor
      in: query
      allowEmptyValue: true
      description: The `nextCursor` of the page before, or empty for the first page.
      schema: { type: string }
    jobNamespace:
      name: namespace
      in: query
      description: Confines the job. Without it, the permission is needed cluster-wide.
      schema: { $ref: "#/components/schemas/Namespace" }
    dryRun:
      name: dryRun
      in: query
      description: Report what would be done, and change nothing.
      schema: { type: boolean }
    queryNamespace: { name: namespace, in: query, required: true, schema: { $ref: "#/components/schemas/Namespace" } }
    queryLayer: { name: layer, in: query, required: true, schema: { $ref: "#/components/schemas/Name" } }
    queryRun: { name: run, in: query, required: true, schema: { $ref: "#/components/schemas/RunName" } }
    readAttempt:
      name: attempt
      in: query
      allowEmptyValue: true
      description: Empty means the highest attempt, and a 404 if that one lacks the artifact.
      schema: { type: string, pattern: "^[0-9]*$" }
    writeAttempt: { name: attempt, in: query, required: true, schema: { $ref: "#/components/schemas/AttemptNumber" } }
    If-Match: { name: If-Match, in: header, description: Any other object is a 412., schema: { type: string } }
    If-None-Match: { name: If-None-Match, in: header, schema: { type: string } }
    If-Range: { name: If-Range, in: header, description: An ETag., schema: { type: string } }
    Range:
      name: Range
      in: header
      description: One range of bytes. Anything else is answered with the whole object.
      schema: { type: string }
    Content-Encoding:
      name: Content-Encoding
      in: header
      description: With `gzip` the body is stored decoded. Any other coding is a 415.
      schema: { type: string }
    Content-Digest:
      name: Content-Digest
      in: header
      description: "`sha-256=:BASE64:` or `sha-512=:BASE64:` (RFC 9530). On a mismatch nothing is stored."
      schema: { type: string }

  headers:
    Content-Location:
      description: The exact path, with `latest` resolved.
      required: true
      schema: { type: string }
    ETag: { description: Opaque., schema: { type: string } }
    Last-Modified: { description: When the object was uploaded., schema: { type: string } }
    Repr-Digest:
      description: The whole object's digest, where one was stored.
      schema: { type: string, pattern: "^sha-256=:[A-Za-z0-9+/]{43}=:$" }
    Planstore-Code:
      required: true
      schema: { $ref: "#/components/schemas/Code" }
    Retry-After: { description: Seconds to wait. Sent with a 503., schema: { type: integer } }

  requestBodies:
    Bytes:
      description: Stored as it is, whatever its type. It may be empty.
      content:
        "*/*": {}

  responses:
    Approval:
      description: Where the plan stands with its reviewers.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Approval" }
    OK:
      description: It is so.
      content:
        text/plain:
          schema: { type: string, enum: [OK] }
    Names:
      description: A page of names.
      content:
        application/json:
          schema:
            type: object
            required: [items, nextCursor]
            properties:
              items:
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: { type: string }
              nextCursor: { $ref: "#/components/schemas/NextCursor" }
    Bytes:
      description: The bytes as uploaded.
      content:
        application/octet-stream: {}
    Part:
      description: The range, which is not checked against the digest.
      headers:
        Content-Range: { required: true, schema: { type: string } }
        ETag: { $ref: "#/components/headers/ETag" }
      content:
        application/json: {}
        application/octet-stream: {}
        text/plain: {}
    Headers:
      description: The headers that a GET would send.
      headers:
        ETag: { $ref: "#/components/headers/ETag" }
        Last-Modified: { $ref: "#/components/headers/Last-Modified" }
        Repr-Digest: { $ref: "#/components/headers/Repr-Digest" }
    NotModified:
      description: The ETag still holds.
    Receipt:
      description: Stored, and seen by every replica.
      content:
        application/json:
          schema:
            type: object
            required: [size, sha256]
            properties:
              size: { type: integer, format: int64 }
              sha256: { type: string, pattern: "^[0-9a-f]{64}$" }
    Events:
      description: One event a line. The last is a `result` or an `error`; a stream without one was cut.
      content:
        application/x-ndjson:
          schema: { type: array, items: { $ref: "#/components/schemas/Event" } }
    Problem:
      description: An error (RFC 9457).
      headers:
        Planstore-Code: { $ref: "#/components/headers/Planstore-Code" }
        Retry-After: { $ref: "#/components/headers/Retry-After" }
      content:
        application/problem+json:
          schema: { $ref: "#/components/schemas/Problem" }
    TextError:
      description: An error, as one line.
      headers:
        Planstore-Code: { $ref: "#/components/headers/Planstore-Code" }
        Retry-After: { $ref: "#/components/headers/Retry-After" }
      content:
        text/plain:
          schema: { type: string }
    HeadError:
      description: An error.
      headers:
        Planstore-Code: { $ref: "#/components/headers/Planstore-Code" }
        Retry-After: { $ref: "#/components/headers/Retry-After" }

  schemas:
    Namespace: { type: string, maxLength: 63, pattern: "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$" }
    Name: { type: string, maxLength: 253, pattern: "^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?$" }
    RunName: { type: string, maxLength: 240, pattern: "^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?$" }
    AttemptNumber: { type: integer, minimum: 0, maximum: 2147483647 }
    Artifact: { type: string, enum: [plan.json, plan.bin, pretty.plan, short.diff, run.log] }
    Duration:
      type: string
      description: A Go duration that may start with a count of days, such as `30d`, `1d12h` or `0s`.
    Keep: { type: string, pattern: "^([0-9]+|all)$" }
    NextCursor:
      type: string
      description: Empty on the last page. An earlier page may be short or empty.

    Run:
      type: object
      required: [name, kind, time, latestAttempt, artifacts]
      properties:
        name: { type: string }
        kind:
          type: string
          enum: [plan, apply, failed]
          description: |
            With a record, its action, or `failed` once it has failed or is lost. Without one, a plan
            holds a plan file, an apply a short diff and no plan file, and a failed run only logs.
        time: { type: string, format: date-time, description: The run's place in history. }
        imported: { type: boolean, description: The time was taken from stored objects. }
        latestAttempt: { $ref: "#/components/schemas/AttemptNumber" }
        artifacts:
          type: array
          description: What any of its attempts holds.
          items: { $ref: "#/components/schemas/Artifact" }
        attempts:
          type: array
          description: Left out in lists.
          items: { $ref: "#/components/schemas/Attempt" }
        record: { $ref: "#/components/schemas/Record" }
        error: { type: string, description: Why the record cannot be read. }
        plan:
          description: With `include=plans`, the head of the summary of the run's plan.
          allOf:
            - $ref: "#/components/schemas/Counts"
            - type: object
              required: [attempt]
              properties:
                attempt: { $ref: "#/components/schemas/AttemptNumber" }
                drifted: { type: boolean }
                fingerprint: { type: string }
                error: { type: string, description: Why the plan cannot be read. }
    RunState:
      type: string
      enum: [running, succeeded, failed, lost, refused]
      description: |
        `lost` is how a running attempt reads once it has been silent for `--lost-after`, and `refused`
        a pod of Burrito's that was denied its plan for want of approval. Neither can be written.
    TimelineItem:
      type: object
      description: The counts are those of the attempt's plan, or of the one that it applied. They are absent if that is unknown.
      required: [layer, run, attempt, time, state, inferred]
      properties:
        layer: { type: string }
        run: { type: string }
        attempt: { $ref: "#/components/schemas/AttemptNumber" }
        time: { type: string, format: date-time, description: "When it ended, or else when it began." }
        action: { type: string, enum: [plan, apply], description: Absent if its files do not show one. }
        state: { $ref: "#/components/schemas/RunState" }
        inferred: { type: boolean, description: It is judged by its files and its place. }
        record: { $ref: "#/components/schemas/Record" }
        plan: { $ref: "#/components/schemas/PlanSource" }
        add: { type: integer }
        change: { type: integer }
        destroy: { type: integer }
        import: { type: integer }
        forget: { type: integer }
        move: { type: integer }
        invoke: { type: integer }
        hasChanges: { type: boolean }
        errored: { type: boolean }
        drifted: { type: boolean }
        fingerprint: { type: string }
        error: { type: string, description: Why it has no counts. }
        standing: { type: string, enum: [applied, applying, superseded, outdated, current], description: What has become of a plan. }
        appliedBy: { $ref: "#/components/schemas/PlanSource" }
        approvedBy: { type: array, items: { type: string }, description: The people whose reviews allowed an apply. }
        approvals: { type: array, items: { $ref: "#/components/schemas/Review" } }
    ApprovalState: { type: string, enum: [not-needed, waiting, approved, rejected] }
    Approval:
      allOf:
        - $ref: "#/components/schemas/PlanSource"
        - type: object
          required: [state, protected, needed, reason, digest, reviews]
          properties:
            state: { $ref: "#/components/schemas/ApprovalState" }
            protected: { type: boolean, description: A rule matches the layer. }
            needed: { type: integer, description: How many different people must approve. }
            reason: { type: string }
            digest: { type: string, description: It covers `plan.bin` and `plan.json`. }
            reviews: { type: array, items: { $ref: "#/components/schemas/Review" }, description: Those that count. }
            barred: { type: string, description: Why the caller may not approve it. }
            notCarried:
              type: array
              description: Up to three approved plans whose approvals do not count for this one.
              items:
                allOf:
                  - $ref: "#/components/schemas/PlanSource"
                  - type: object
                    properties:
                      reasons: { type: array, items: { type: string } }
    Review:
      description: "`run` and `attempt` name the plan that it was given on."
      allOf:
        - $ref: "#/components/schemas/PlanSource"
        - type: object
          required: [by, time, verdict]
          properties:
            by: { type: string }
            actor: { type: string, description: What people call the reviewer. }
            time: { type: string, format: date-time }
            verdict: { type: string, enum: [approve, reject] }
            comment: { type: string }
            override: { type: boolean }
    Record:
      type: object
      description: What an attempt's runner says happened, in at most 16 KiB.
      required: [action, state]
      additionalProperties: false
      properties:
        action: { type: string, enum: [plan, apply] }
        state: { $ref: "#/components/schemas/RunState" }
        exitCode: { type: integer }
        plan: { $ref: "#/components/schemas/PlanSource" }
        speculative: { type: boolean, description: The plan is not to be applied. }
        sha256:
          type: object
          description: The digests of the `plan.bin` and `plan.json` that a plan uploaded, or an apply fetched.
          additionalProperties: { type: string, pattern: "^[0-9a-fA-F]{64}$" }
        tool: { type: string, maxLength: 255 }
        workspace: { type: string, maxLength: 255 }
        mocked: { type: boolean, description: The plan was made from Terragrunt's mock outputs. }
        cancelled: { type: boolean, description: The runner was told to stop. }
        commit: { type: string, maxLength: 255 }
        branch: { type: string, maxLength: 400 }
        url: { type: string, maxLength: 2048, description: An http or https address. }
        labels: { type: object, maxProperties: 20, additionalProperties: { type: string } }
        by: { type: string, description: Set by the server. }
        actor: { type: string, description: Set by the server from a CI job's token. }
        repository: { type: string, description: Set by the server from a CI job's token. }
        pod: { type: string, description: Set by the server. }
        started: { type: string, format: date-time, description: Set by the server. }
        finished: { type: string, format: date-time, description: Set by the server. }
    SearchPage:
      type: object
      description: The search is whole only once `nextCursor` is empty.
      required: [items, nextCursor, searched, layers]
      properties:
        nextCursor: { $ref: "#/components/schemas/NextCursor" }
        searched: { type: integer, description: The layers that are done so far. }
        layers: { type: integer }
        items:
          type: array
          items:
            type: object
            required: [layer, run, attempt, time, address, action, kind, applied]
            properties:
              layer: { type: string }
              run: { type: string }
              attempt: { $ref: "#/components/schemas/AttemptNumber" }
              time: { type: string, format: date-time }
              address: { type: string }
              action: { $ref: "#/components/schemas/Action" }
              kind: { type: string, enum: [plan, apply] }
              applied: { type: boolean, description: The run is an apply that succeeded. }
              inferred: { type: boolean, description: "The apply has no record, and is taken to have applied the one before it." }
              state: { $ref: "#/components/schemas/RunState" }
              speculative: { type: boolean }
              commit: { type: string }
              by: { type: string }
              actor: { type: string }
              repository: { type: string }
              plan: { $ref: "#/components/schemas/PlanSource" }
        gaps:
          type: array
          description: Attempts that may have made a matching change, for all that a search can tell.
          items:
            type: object
            required: [layer, run, error]
            properties:
              layer: { type: string }
              run: { type: string }
              attempt: { $ref: "#/components/schemas/AttemptNumber" }
              error: { type: string }
    Attempt:
      type: object
      required: [number, artifacts]
      properties:
        number: { $ref: "#/components/schemas/AttemptNumber" }
        record: { $ref: "#/components/schemas/Record" }
        error: { type: string, description: Why the record cannot be read. }
        artifacts:
          type: array
          items:
            type: object
            required: [name, size, time]
            properties:
              name: { $ref: "#/components/schemas/Artifact" }
              size: { type: integer, format: int64, description: As uploaded. }
              time: { type: string, format: date-time }
              live: { type: boolean, description: "The log is still in pieces, and may grow." }
              error: { type: string, description: Why it cannot be opened. The size is then zero. }
    LayerStatus:
      type: object
      required: [namespace, name, latestRun]
      properties:
        namespace: { type: string }
        name: { type: string }
        latestRun: { $ref: "#/components/schemas/Run" }
        shortDiff: { type: string, description: The start of the latest run's short diff. }
        state:
          type: string
          description: One of running, lost, failed, unknown, errored, awaiting-approval, destroys, pending, outdated, applied, drifted, no-changes and no-plan.
        error: { type: string, description: "Why the layer, or its short diff, cannot be read." }
        incomplete: { type: boolean, description: "A long history is still being read, so `lastApply` and `plan.since` may be missing." }
        running: { type: array, items: { $ref: "#/components/schemas/PlanSource" }, description: Every running attempt. }
        lastApply:
          type: object
          required: [run, attempt, state, time]
          properties:
            run: { type: string }
            attempt: { $ref: "#/components/schemas/AttemptNumber" }
            plan: { $ref: "#/components/schemas/PlanSource" }
            by: { type: string }
            actor: { type: string }
            repository: { type: string }
            state: { $ref: "#/components/schemas/RunState" }
            time: { type: string, format: date-time }
            inferred: { type: boolean, description: The run has no record. }
        plan:
          description: The latest plan, if there is one.
          allOf:
            - $ref: "#/components/schemas/PlanSource"
            - $ref: "#/components/schemas/Counts"
            - type: object
              required: [time, applied]
              properties:
                time: { type: string, format: date-time }
                applied: { type: boolean, description: "An apply that succeeded names it, or one with no record has followed it." }
                inferred: { type: boolean, description: That apply has no record. }
                outdated: { type: boolean, description: "Something else has been applied since it was made, or may have been." }
                drifted: { type: boolean }
                approval: { $ref: "#/components/schemas/ApprovalState" }
                since: { type: string, format: date-time, description: The time of the first of the unbroken series of plans with its fingerprint. }
                error: { type: string, description: "Why it has no counts. While unapplied, it passes both filters." }

    PlanSource:
      type: object
      required: [run, attempt]
      properties:
        run: { type: string }
        attempt: { $ref: "#/components/schemas/AttemptNumber" }
    Counts:
      type: object
      description: As Terraform and OpenTofu print them. A replacement is one add and one destroy.
      required: [add, change, destroy, import, forget, move, hasChanges, errored]
      properties:
        add: { type: integer }
        change: { type: integer }
        destroy: { type: integer }
        import: { type: integer }
        forget: { type: integer }
        move: { type: integer }
        invoke: { type: integer, description: Invocations of Terraform's actions. }
        hasChanges: { type: boolean, description: "Also true for a plan that only moves, imports, forgets, changes outputs, invokes actions or defers changes, or is `unexplained`." }
        errored: { type: boolean }
    Action:
      type: string
      description: |
        `create`, `update`, `delete`, `replace`, `forget`, `create-forget`,
        `read`, `import`, `move` or `invoke`; or else the plan's own words, joined by commas.
    Resource:
      type: object
      required: [address, action]
      properties:
        address: { type: string }
        action: { $ref: "#/components/schemas/Action" }
        deposed: { type: string }
        previousAddress: { type: string }
        importing: { type: boolean }
        createBeforeDestroy: { type: boolean }
        reason: { type: string, description: The plan's `action_reason`. }
        deferred: { type: boolean, description: The change is left to a later plan. }
        replacePaths: { type: array, items: { type: string } }
    Output:
      type: object
      required: [name, action]
      properties:
        name: { type: string }
        action: { $ref: "#/components/schemas/Action" }
        sensitive: { type: boolean }
    Invocation:
      type: object
      required: [address, trigger]
      properties:
        address: { type: string }
        trigger: { type: string, description: "`invoke`, or an event and a resource: `after_update of aws_instance.web`." }
    Caveats:
      type: object
      properties:
        errored: { type: boolean, description: Planning failed part of the way. }
        unexplained: { type: boolean, description: "The plan says that it is applyable, but nothing that this version reads says what it would do." }
        partial: { type: boolean, description: "The plan says that another must follow it, as after `-target`." }
    Summary:
      allOf:
        - $ref: "#/components/schemas/PlanSource"
        - $ref: "#/components/schemas/Caveats"
        - $ref: "#/components/schemas/Counts"
        - type: object
          required: [fingerprint, resources, outputs, drift]
          properties:
            fingerprint: { type: string, description: Equal for plans that list the same changes. Sensitive values and the configuration are left out of it. }
            terraformVersion: { type: string }
            resources: { type: array, items: { $ref: "#/components/schemas/Resource" } }
            outputs: { type: array, items: { $ref: "#/components/schemas/Output" } }
            drift: { type: array, items: { $ref: "#/components/schemas/Resource" } }
            drifted: { type: boolean, description: The drift is more than null against empty. }
            actions: { type: array, items: { $ref: "#/components/schemas/Invocation" } }
            deferred: { type: array, items: { $ref: "#/components/schemas/Resource" } }
            failedChecks:
              type: array
              items: { type: object, required: [address], properties: { address: { type: string } } }
            sha256: { type: string, description: The digest of `plan.bin` in the attempt's record. }
            replaced: { type: boolean, description: A plan file no longer has the recorded digest. }
    Attributes:
      type: object
      required: [attributes]
      properties:
        attributes: { type: array, items: { $ref: "#/components/schemas/AttributeChange" } }
        unchanged: { type: integer, description: "The attributes, and members of changed ones, that are not shown." }
    AttributeChange:
      type: object
      required: [path]
      properties:
        path: { type: string, description: "As in HCL: `tags.env`, `ports[0]`." }
        before: { $ref: "#/components/schemas/Value" }
        after: { $ref: "#/components/schemas/Value" }
        unknown: { type: boolean, description: The new value is known only after apply. }
        sensitive: { type: boolean, description: "A value is masked, wholly or in part." }
        forcesReplacement: { type: boolean }
        element: { type: string, description: 'Names the list element that the value lies in: `name = "web"`.' }
        note: { type: string, description: "What a reader should know besides, such as that only sensitivity changes." }
        lines: { $ref: "#/components/schemas/Lines" }
        list:
          type: object
          description: Set where an element joins or leaves a list or set. Only the first attribute that names a list has its lines, which show all such elements among their neighbours.
          required: [path]
          properties:
            path: { type: string }
            note: { type: string }
            lines: { $ref: "#/components/schemas/Lines" }
    Lines:
      type: array
      description: The change within a value that does not fit on one line.
      items:
        type: object
        required: [kind, text]
        properties:
          kind: { type: string, enum: [context, added, removed, changed, elided] }
          text: { type: string }
    Value:
      nullable: true
      description: Any JSON value. A sensitive one is the string `(sensitive)`.
    ResourceChange:
      allOf:
        - $ref: "#/components/schemas/Resource"
        - $ref: "#/components/schemas/Attributes"
        - type: object
          properties:
            identity: { type: string, description: 'The unchanged attributes that name the object: `id = "i-0abc"`.' }
            import: { type: string, description: 'Which object is imported: `id = "i-0abc"`, or its identity.' }
            kept: { $ref: "#/components/schemas/Lines" }
    Changes:
      allOf:
        - $ref: "#/components/schemas/PlanSource"
        - $ref: "#/components/schemas/Caveats"
        - type: object
          required: [resources, outputs, drift, actions, failedChecks, deferred]
          properties:
            withheld: { type: string, description: "Why no values are shown, if none are." }
            drift: { type: array, items: { $ref: "#/components/schemas/ResourceChange" } }
            deferred: { type: array, items: { $ref: "#/components/schemas/ResourceChange" } }
            actions:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Invocation"
                  - $ref: "#/components/schemas/Attributes"
            failedChecks:
              type: array
              items:
                type: object
                required: [address, messages]
                properties:
                  address: { type: string }
                  messages: { type: array, items: { type: string } }
            resources: { type: array, items: { $ref: "#/components/schemas/ResourceChange" } }
            outputs:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Output"
                  - $ref: "#/components/schemas/Attributes"
    Diff:
      type: object
      description: Outputs stand among the resources, with addresses such as `output.name`, and so do invocations and deferred changes.
      required: [from, to, verdict, reasons, same, new, gone, different]
      properties:
        from: { $ref: "#/components/schemas/PlanSource" }
        to: { $ref: "#/components/schemas/PlanSource" }
        verdict:
          type: string
          enum: [same, different, unsure]
          description: "`different`: the changes differ, if only in a hidden value. `unsure`: they agree, but the configuration, lock file, variables, workspace or backend differ or cannot be read."
        reasons: { type: array, items: { type: string }, description: "Why the verdict is not `same`. Sentences with names in backquotes, and no values." }
        fromReplaced: { type: boolean, description: A plan file no longer has the digest in its record. }
        toReplaced: { type: boolean }
        same: { type: boolean, description: "The changes have the same fingerprint. That leaves out sensitive values and the configuration, so decide by `verdict`." }
        fromCaveats: { $ref: "#/components/schemas/Caveats" }
        toCaveats: { $ref: "#/components/schemas/Caveats" }
        withheld: { type: string, description: "Why no values are shown, if none are." }
        new: { type: array, items: { $ref: "#/components/schemas/ResourceChange" } }
        gone: { type: array, items: { $ref: "#/components/schemas/ResourceChange" } }
        different:
          type: array
          description: Each side lists only the attributes on which the two disagree.
          items:
            type: object
            required: [address, from, to]
            properties:
              address: { type: string }
              from: { $ref: "#/components/schemas/ResourceChange" }
              to: { $ref: "#/components/schemas/ResourceChange" }
              between:
                type: array
                description: The long strings that both plans set in place of one value, with what `from` sets as `before`.
                items: { $ref: "#/components/schemas/AttributeChange" }

    Event:
      type: object
      required: [type]
      properties:
        type: { type: string, enum: [progress, delete, rewrite, index, finding, usage, warning, skip, failure, result, error] }
        path: { type: string, description: "A layer, run or object as the bucket names it." }
        reason: { type: string }
        finding: { type: string, enum: [damaged, undecryptable, unencrypted, mismatch, no-digest, unlisted] }
        runs: { type: integer, format: int64 }
        bundles: { type: integer, format: int64 }
        objects: { type: integer, format: int64 }
        bytes: { type: integer, format: int64 }
        totals:
          type: object
          required: [dryRun, layers, runs, bundles, objects, bytes, bookkeeping, importedLeft, skipped, failed]
          properties:
            dryRun: { type: boolean }
            layers: { type: integer, format: int64, description: Layers examined. }
            runs: { type: integer, format: int64, description: "Runs deleted by gc, added by reindex, or seen by verify or usage." }
            bundles: { type: integer, format: int64 }
            objects: { type: integer, format: int64 }
            bytes: { type: integer, format: int64, description: As stored. }
            bookkeeping: { type: integer, format: int64, description: The server's own stale objects that were cleared. }
            importedLeft: { type: integer, format: int64, description: Runs left only because they are imported. }
            skipped: { type: integer, format: int64 }
            failed: { type: integer, format: int64, description: "Above zero, the job is incomplete." }
            damaged: { type: integer, format: int64, description: This and the next five count verify's findings. }
            undecryptable: { type: integer, format: int64 }
            unencrypted: { type: integer, format: int64 }
            mismatched: { type: integer, format: int64 }
            noDigest: { type: integer, format: int64 }
            unlisted: { type: integer, format: int64 }
    EncryptResult:
      type: object
      required: [message, filesEncrypted, errors]
      properties:
        message: { type: string }
        filesEncrypted: { type: integer, format: int64 }
        errors: { type: array, items: { type: string } }
    Identity:
      type: object
      required: [name, role, permissions]
      properties:
        name: { type: string }
        uid: { type: string }
        groups: { type: array, items: { type: string } }
        displayName: { type: string, description: "What people call the holder of an OpenID token: a CI job's actor, or an email address or user name." }
        role: { type: string, enum: [admin, tenant, rbac, grants] }
        claims:
          type: object
          description: The claims of an OpenID token, spelt as a grant matches them. A claim that is not a list has one value.
          additionalProperties: { type: array, items: { type: string } }
        roles: { type: array, items: { type: string }, description: The roles that grants give in the namespace. }
        grants:
          type: array
          description: What the caller has from each grant that its token matches.
          items:
            type: object
            required: [namespaces, roles]
            properties:
              namespaces: { type: array, items: { type: string } }
              roles: { type: array, items: { type: string } }
        notes: { type: array, items: { type: string }, description: Why the caller may have fewer permissions than expected. }
        namespace: { type: string, description: Where the permissions hold. Absent when they are cluster-wide. }
        pages: { type: boolean, description: Whether the server has pages under /ui/. }
        publicURL: { type: string, description: "The scheme and host at which people reach the pages, if the server has been told." }
        permissions:
          type: array
          items:
            type: object
            required: [resource, verb]
            properties:
              resource: { type: string }
              verb: { type: string }
    Code:
      type: string
      enum:
        - invalid_request
        - digest_mismatch
        - precondition_refused
        - incomplete_body
        - unauthenticated
        - forbidden
        - not_found
        - no_such_route
        - method_not_allowed
        - conflict
        - attempt_taken
        - not_approved
        - superseded
        - precondition_failed
        - too_large
        - unsupported_encoding
        - range_not_satisfiable
        - not_a_plan
        - damaged
        - undecryptable
        - unencrypted
        - internal
        - store_unavailable
        - api_server_unavailable
        - importing
        - overloaded
    Problem:
      type: object
      required: [type, title, status, detail, code]
      properties:
        type: { type: string }
        title: { type: string }
        status: { type: integer }
        detail: { type: string, description: The cause and the next step. }
        code: { $ref: "#/components/schemas/Code" }
        requestId: { type: string, description: Finds the request in the server's log. }
        size: { type: integer, format: int64, description: "With `conflict`, the bytes that the log holds." }

version: "2"

run:
  build-tags: [soak]
  allow-parallel-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disable-stuttering-check]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
    # Imports point one way: cmd and add-ons -> bus -> topology -> naming, retry.
    depguard:
      rules:
        leaves:
          files: ["${config-path}/naming/**", "${config-path}/retry/**", "!$test"]
          deny:
            - pkg: github.com/warren/warren
              desc: naming and retry import nothing of ours
        topology:
          files: ["${config-path}/topology/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/warren/warren/naming
            - github.com/warren/warren/retry
            - github.com/warren/warren/internal/pointer
            - github.com/warren/warren/internal/topic
            - github.com/warren/warren/internal/wire
          deny:
            - pkg: github.com/warren/warren
              desc: topology imports only naming, retry and pure internal packages
        render:
          files: ["${config-path}/topology/render/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/warren/warren/topology
            - github.com/warren/warren/naming
            - github.com/warren/warren/retry
            - github.com/warren/warren/internal/wire
            - github.com/warren/warren/internal/terminal
            - github.com/warren/warren/internal/pointer
          deny:
            - pkg: github.com/warren/warren
              desc: render imports only topology, naming, retry and pure internal packages
        bus:
          files:
            - "${config-path}/bus/*.go"
            - "${config-path}/naming/**"
            - "${config-path}/retry/**"
            - "${config-path}/topology/*.go"
            - "${config-path}/internal/{pointer,rabbit,schema,tasks,topic,transport,wire}/**"
            - "!$test"
          deny:
            - pkg: github.com/warren/warren/bus/
              desc: add-ons import bus, never the reverse
            - pkg: github.com/warren/warren/cmd
              desc: a program that imports only bus links no CLI code
            - pkg: github.com/alecthomas/kong
              desc: a program that imports only bus links no CLI code
            - pkg: github.com/michaelklishin/rabbit-hole
              desc: a program that imports only bus links no CLI code
            - pkg: github.com/redis
              desc: Redis belongs in an add-on
            - pkg: github.com/go-redis
              desc: Redis belongs in an add-on
            - pkg: github.com/go-redsync
              desc: Redis belongs in an add-on
            - pkg: go.opentelemetry.io
              desc: OpenTelemetry belongs in bus/otelbus
            - pkg: google.golang.org/protobuf
              desc: protobuf belongs in bus/protobus
        amqp:
          files: ["$all", "!${config-path}/internal/rabbit/**", "!${config-path}/integration/**"]
          deny:
            - pkg: github.com/rabbitmq/amqp091-go
              desc: only internal/rabbit speaks AMQP

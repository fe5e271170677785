version: "2"
run:
  tests: true
  timeout: 20m
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    # Imports point one way; docs/architecture.md draws the picture.
    depguard:
      rules:
        client:
          list-mode: strict
          files: ["**/pkg/client/*.go", "!$test"]
          allow: [$gostd, github.com/planstore/planstore/pkg/api]
        api:
          list-mode: strict
          files: ["**/pkg/api/*.go", "!$test"]
          allow: [$gostd]
        drivers:
          files: ["$all", "!$test", "!**/internal/service/**", "!**/internal/blob/**", "!**/internal/testenv/**", "!**/internal/bench/**"]
          deny:
            - { pkg: github.com/planstore/planstore/internal/blob/s3, desc: only package service picks a driver }
            - { pkg: github.com/planstore/planstore/internal/blob/gcs, desc: only package service picks a driver }
            - { pkg: github.com/planstore/planstore/internal/blob/azure, desc: only package service picks a driver }
        server-side:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,runner,testenv}/**"]
          deny: [{ pkg: github.com/planstore/planstore/pkg/client, desc: the server knows only the wire types }]
        # Each package may import only those after it in this order. depguard knows no
        # order, so each rule keeps one package from all that follow it.
        below-cli: { deny: [{ pkg: github.com/planstore/planstore/internal/cli }], files: ["**/internal/**", "!**/internal/{cli,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-runner: { deny: [{ pkg: github.com/planstore/planstore/internal/runner }], files: ["**/internal/**", "!**/internal/{cli,runner,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-service: { deny: [{ pkg: github.com/planstore/planstore/internal/service }], files: ["**/internal/**", "!**/internal/{cli,runner,service,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-web: { deny: [{ pkg: github.com/planstore/planstore/internal/web }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-server: { deny: [{ pkg: github.com/planstore/planstore/internal/server }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-metrics: { deny: [{ pkg: github.com/planstore/planstore/internal/metrics }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-core: { deny: [{ pkg: github.com/planstore/planstore/internal/core }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-bucketcopy: { deny: [{ pkg: github.com/planstore/planstore/internal/bucketcopy }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-maintenance: { deny: [{ pkg: github.com/planstore/planstore/internal/maintenance }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-gate: { deny: [{ pkg: github.com/planstore/planstore/internal/gate }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-views: { deny: [{ pkg: github.com/planstore/planstore/internal/views }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,views,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-custody: { deny: [{ pkg: github.com/planstore/planstore/internal/custody }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,views,custody,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-store: { deny: [{ pkg: github.com/planstore/planstore/internal/store }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,views,custody,store,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-livelog: { deny: [{ pkg: github.com/planstore/planstore/internal/livelog }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,views,custody,store,livelog,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-history: { deny: [{ pkg: github.com/planstore/planstore/internal/history }], files: ["**/internal/**", "!**/internal/{cli,runner,service,web,server,metrics,core,bucketcopy,maintenance,gate,views,custody,store,livelog,history,testenv,bench,e2e}/**", "!$test", "!**/*test/*"] }
        below-retention: { deny: [{ pkg: github.com/planstore/planstore/internal/retention }], files: ["**/internal/{object,render,plan,redact,auth,approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-object: { deny: [{ pkg: github.com/planstore/planstore/internal/object }], files: ["**/internal/{render,plan,redact,auth,approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-render: { deny: [{ pkg: github.com/planstore/planstore/internal/render }], files: ["**/internal/{plan,redact,auth,approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-plan: { deny: [{ pkg: github.com/planstore/planstore/internal/plan }], files: ["**/internal/{redact,auth,approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-redact: { deny: [{ pkg: github.com/planstore/planstore/internal/redact }], files: ["**/internal/{auth,approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-auth: { deny: [{ pkg: github.com/planstore/planstore/internal/auth }], files: ["**/internal/{approval,timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-approval: { deny: [{ pkg: github.com/planstore/planstore/internal/approval }], files: ["**/internal/{timeline,artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-timeline: { deny: [{ pkg: github.com/planstore/planstore/internal/timeline }], files: ["**/internal/{artifact,envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-artifact: { deny: [{ pkg: github.com/planstore/planstore/internal/artifact }], files: ["**/internal/{envelope,spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-envelope: { deny: [{ pkg: github.com/planstore/planstore/internal/envelope }], files: ["**/internal/{spool,blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-spool: { deny: [{ pkg: github.com/planstore/planstore/internal/spool }], files: ["**/internal/{blob,parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-blob: { deny: [{ pkg: github.com/planstore/planstore/internal/blob }], files: ["**/internal/{parallel,limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-parallel: { deny: [{ pkg: github.com/planstore/planstore/internal/parallel }], files: ["**/internal/{limits,cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        below-limits: { deny: [{ pkg: github.com/planstore/planstore/internal/limits }], files: ["**/internal/{cache,ansi,lex,units,localtoken}/**", "!$test", "!**/*test/*"] }
        # These decide without I/O.
        pure:
          files: ["**/internal/{timeline,retention,approval}/**", "!$test"]
          deny: [{ pkg: context }, { pkg: os }, { pkg: net/http }, { pkg: github.com/planstore/planstore/internal/blob }]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A reader ends with io.EOF itself. A wrapped one is a broken connection, and must not pass for the end.
      - { linters: [errorlint], text: comparing with, source: "[=!]= io\\.EOF" }
formatters:
  enable: [gofmt]

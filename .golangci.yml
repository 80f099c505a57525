version: "2"

run:
  build-tags:
    - integration

linters:
  default: none
  enable:
    - errcheck
    - govet
    - ineffassign
    - lll
    - staticcheck
    - unused
  settings:
    lll:
      line-length: 120
      tab-width: 4

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

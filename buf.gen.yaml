version: v2
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: .
    opt: module=github.com/anchorage-edit/anchorage
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-connect-go]
    out: .
    opt:
      - module=github.com/anchorage-edit/anchorage
      - package_suffix
      - simple

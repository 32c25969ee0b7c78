#!/usr/bin/env bash
# Installs what is missing for the named groups, and says so first.
#   scripts/provision.sh demo|build|deb|dist|image|test|deploy|matrix|peers|lint ...
# Debian packages are listed in scripts/packages/GROUP.txt. The rest goes to build/tools.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/build/tools

install_packages() {
  local missing=() package sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: install the equivalents of scripts/packages/$1.txt yourself."
    return
  fi
  while read -r package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done < <(grep -Ev '^(#|$)' "scripts/packages/$1.txt")
  ((${#missing[@]})) || return 0
  echo "Installing with apt-get: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Runs a command unless it has already succeeded for this version of the manifest.
once_per_manifest() {
  local manifest=$1 stamp=$tools/${1//\//-}.done
  shift
  cmp -s "$manifest" "$stamp" && return
  echo "Installing into build/tools what $manifest names"
  mkdir -p "$tools"
  "$@"
  cp "$manifest" "$stamp"
}

install_python() {
  /usr/bin/python3 -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/requirements.txt
}

install_jars() {
  rm -rf "${tools:?}/$2"
  mvn --batch-mode --quiet -f "$1" dependency:copy-dependencies -DoutputDirectory="$tools/$2"
}

node_prefix() { node -p 'path.resolve(process.execPath, "../..")'; }

has_node() {
  command -v npm >/dev/null && command -v node >/dev/null &&
    printf '%s\n' v18.18 "$(node --version)" | sort --version-sort --check=quiet &&
    [[ -f $(node_prefix)/include/node/node.h ]]
}

# Debian's packages conflict with other builds of Node.js, so they are only for a machine that has none.
install_node() {
  has_node || install_packages node
  hash -r
  if ! has_node; then
    echo "The TypeScript client's tests need Node.js 18.18 or later, with npm and its headers, first on the PATH." >&2
    exit 1
  fi
  once_per_manifest tests/node/package.json install_node_modules
}

install_node_modules() {
  mkdir -p "$tools/node"
  cp tests/node/package.json "$tools/node"
  npm --prefix "$tools/node" install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
  # Against this Node's own headers, so nothing is downloaded. Optimising SQLite would take minutes.
  CFLAGS='-O0 -w' CXXFLAGS='-O0 -w' npm_config_nodedir=$(node_prefix) \
    npm --prefix "$tools/node/node_modules/better-sqlite3" run --silent build-release >/dev/null
}

install_npm_peer() {
  mkdir -p "$tools/peers"
  cp bench/field/node/package.json "$tools/peers"
  npm --prefix "$tools/peers" install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
}

require_micromamba() {
  command -v micromamba >/dev/null && return
  echo "This needs $1. Put micromamba on the PATH, and it will be installed from conda-forge." >&2
  exit 1
}

has_go() {
  command -v go >/dev/null &&
    printf '%s\n' go1.26 "$(go env GOVERSION)" | sort --version-sort --check=quiet
}

# Leaves Go 1.26, which is newer than Debian's, first on this script's PATH. Other scripts put
# build/tools/go/bin first on theirs.
install_go() {
  PATH=$tools/go/bin:$PATH
  has_go && return
  scripts/from_conda.sh go go-nocgo=1.26
  hash -r
}

# Fetches what the Go modules in these folders need, so that tests can build them offline.
install_go_modules() {
  install_go
  local folder
  for folder; do go -C "$folder" mod download; done
}

install_staticcheck() {
  GOBIN=$tools/staticcheck go -C scripts/lint/staticcheck install tool
}

build_go_peer() {
  install_go
  CGO_ENABLED=0 go -C bench/field/watermill build -buildvcs=false -o "$tools/watermill"
}

install_java_frameworks() {
  once_per_manifest tests/java/frameworks/pom.xml install_jars tests/java/frameworks/pom.xml java-frameworks
}

install_python_libraries() {
  rm -rf "$tools/python-libraries"
  "$tools/venv/bin/pip" install --quiet --disable-pip-version-check --target "$tools/python-libraries" \
    -r tests/matrix/python/requirements.txt
}

install_python_migrators() {
  /usr/bin/python3 -m venv "$tools/migrations/venv"
  "$tools/migrations/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/matrix/sql/migrations/requirements.txt
}

install_prisma_migrate() {
  mkdir -p "$tools/migrations/prisma"
  cp tests/matrix/sql/migrations/package.json "$tools/migrations/prisma"
  npm --prefix "$tools/migrations/prisma" install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
}

install_goose() {
  GOBIN=$tools/migrations CGO_ENABLED=0 PATH=$tools/go/bin:$PATH \
    go install -tags no_clickhouse,no_libsql,no_mssql,no_vertica,no_ydb "$(<tests/matrix/sql/migrations/goose.txt)"
}

for group in "$@"; do
  install_packages "$group"
  case $group in
    test)
      once_per_manifest tests/requirements.txt install_python
      install_node
      once_per_manifest tests/kafka/pom.xml install_jars tests/kafka/pom.xml kafka
      once_per_manifest tests/java/jdbc/pom.xml install_jars tests/java/jdbc/pom.xml java-jdbc
      once_per_manifest tests/elasticmq/pom.xml install_jars tests/elasticmq/pom.xml elasticmq
      once_per_manifest tests/artemis/pom.xml install_jars tests/artemis/pom.xml artemis
      javac -proc:none -cp "$tools/artemis/*" -d "$tools/artemis" tests/artemis/Broker.java
      install_go_modules tests/e2e/clients/agents/go tests/pubsub
      CGO_ENABLED=0 go -C tests/pubsub build -buildvcs=false -o "$tools/pubsub"
      ;;
    dist) require_micromamba "a compiler for glibc 2.28" ;;
    matrix) once_per_manifest tests/matrix/debezium/pom.xml install_jars tests/matrix/debezium/pom.xml debezium ;;
    python) once_per_manifest tests/matrix/python/requirements.txt install_python_libraries ;;
    clouds) once_per_manifest bench/aws/pom.xml install_jars bench/aws/pom.xml aws-sdk ;;
    java) install_java_frameworks ;;
    migrations)
      once_per_manifest tests/matrix/sql/jdbc/pom.xml install_jars tests/matrix/sql/jdbc/pom.xml jdbc
      once_per_manifest tests/matrix/sql/migrations/requirements.txt install_python_migrators
      once_per_manifest tests/matrix/sql/migrations/package.json install_prisma_migrate
      once_per_manifest tests/matrix/sql/migrations/goose.txt install_goose
      ;;
    recipes)
      once_per_manifest tests/matrix/sql/jdbc/pom.xml install_jars tests/matrix/sql/jdbc/pom.xml jdbc
      ;;
    mysql)
      scripts/from_conda.sh mysql mysql-server
      # A folder with only the server, so that conda's other programs shadow none of the system's.
      mkdir -p "$tools/mysql/server"
      ln -sf "$tools/mysql/bin/mysqld" "$tools/mysql/server/mysqld"
      ;;
    nats)
      install_go
      [[ -x $tools/nats/nats-server ]] ||
        GOBIN=$tools/nats PATH=$tools/go/bin:$PATH go install github.com/nats-io/nats-server/v2@v2.15.3
      ;;
    peers)
      once_per_manifest tests/matrix/debezium/pom.xml install_jars tests/matrix/debezium/pom.xml debezium
      once_per_manifest bench/field/node/package.json install_npm_peer
      build_go_peer
      ;;
    lint)
      once_per_manifest tests/requirements.txt install_python
      install_node
      once_per_manifest tests/java/lint/pom.xml install_jars tests/java/lint/pom.xml java-lint
      install_java_frameworks
      install_go
      once_per_manifest scripts/lint/staticcheck/go.mod install_staticcheck
      ;;
  esac
done

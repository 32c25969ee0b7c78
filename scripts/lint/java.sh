#!/usr/bin/env bash
# google-java-format, then javac's own warnings and Error Prone.
set -euo pipefail
tools=build/tools
# Both tools use the compiler's internals.
opens=()
for package in api code comp file main model parser processing tree util; do
  opens+=("--add-opens=jdk.compiler/com.sun.tools.javac.$package=ALL-UNNAMED")
done
mapfile -t sources < <(git ls-files '*.java')

java "${opens[@]}" -cp "$tools/java-lint/*" com.google.googlejavaformat.java.Main \
  --dry-run --set-exit-if-changed "${sources[@]}"

classes=$(mktemp -d)
trap 'rm -rf "$classes"' EXIT
mapfile -t sources < <(git ls-files clients/java examples bench/java tests/e2e tests/matrix/java | grep '\.java$')
plugins=$(printf '%s:' "$tools"/java-lint/*.jar)
# Programs of one folder need no package. The libraries' own class files name annotations that are absent.
javac "${opens[@]/#/-J}" -XDcompilePolicy=simple --should-stop=ifError=FLOW -processorpath "$plugins" \
  '-Xplugin:ErrorProne -Xep:DefaultPackage:OFF' -Xlint:all,-classfile,-path -Werror -encoding UTF-8 \
  -cp "$tools/java-frameworks/*:$tools/java-jdbc/*" -d "$classes" "${sources[@]}"

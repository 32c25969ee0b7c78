#!/usr/bin/env bash
# Builds with GCC 14 and conda-forge's current libraries, and sends events through every adapter.
# The libraries are resolved once: remove build/tools/conda to take newer ones.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=$(realpath build/tools)/conda

# Older packages of spdlog do not say which fmt they need, so the solver would pair them with any.
# Debian 12's valijson 1.0 does not compile with GCC 15 (valijson issue 217).
[[ -x $prefix/bin/g++ ]] || micromamba create -q -y -p "$prefix" -c conda-forge \
  gxx=14 cmake ninja pkg-config cli11 fmt libcurl libhiredis libnghttp2 libpq librdkafka libsqlite \
  mariadb-connector-c nlohmann_json openssl pcre2 prometheus-cpp pugixml re2 simdjson 'spdlog>=1.15' tomlplusplus zlib

# conda-forge has no CivetWeb, nats.c, Proton, rabbitmq-c or valijson, so those are Debian's. They get a prefix of
# their own, since /usr would shadow the C library that conda's compiler comes with.
debian=$prefix/debian
system=/usr/lib/$(/usr/bin/g++ -print-multiarch)
mkdir -p "$debian"/{include,lib/pkgconfig,lib/cmake/civetweb}
ln -sf /usr/include/{civetweb.h,nats,nats.h,proton,valijson} "$debian/include"
find /usr/include -maxdepth 1 \( -name 'amqp*.h' -o -name rabbitmq-c \) -exec ln -sf -t "$debian/include" {} +
ln -sf "$system"/lib{civetweb,nats,qpid-proton,rabbitmq}.so* "$debian/lib"
for name in nats rabbitmq; do
  sed -e "s|^prefix=.*|prefix=$debian|" -e "s|^libdir=.*|libdir=$debian/lib|" \
    "$system/pkgconfig/lib$name.pc" >"$debian/lib/pkgconfig/lib$name.pc"
done
cat >"$debian/lib/cmake/civetweb/civetweb-config.cmake" <<CMAKE
add_library(civetweb::civetweb INTERFACE IMPORTED)
target_link_libraries(civetweb::civetweb INTERFACE $debian/lib/libcivetweb.so)
target_include_directories(civetweb::civetweb INTERFACE $debian/include)
CMAKE

"$prefix/bin/g++" --version | sed -n 1p
PATH=$prefix/bin:$PATH cmake -S . -B build/conda -G Ninja --log-level=WARNING -DOUTFERRY_WERROR=ON \
  -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O0 -DCMAKE_CXX_COMPILER="$prefix/bin/g++" \
  -DCMAKE_PREFIX_PATH="$prefix;$debian" -DCMAKE_BUILD_RPATH="$prefix/lib" \
  -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined
"$prefix/bin/cmake" --build build/conda -j "$(nproc)" --target outferry

TEST_OUTFERRY=$PWD/build/conda/outferry build/tools/venv/bin/pytest -q \
  tests/e2e/sinks/test_conformance.py::test_{every_field_arrives,a_poison_event_stops_only_its_own_key} \
  tests/e2e/conformance/test_delivery.py::test_every_field_arrives_and_the_payload_keeps_its_bytes \
  tests/e2e/cli/test_config.py tests/e2e/admin/test_metrics.py tests/e2e/test_schemas.py

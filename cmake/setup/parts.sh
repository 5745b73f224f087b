# shellcheck shell=bash
# How each part is made. Every function fills the current directory; ./tree is scratch space.

newest_suite=trixie-backports
# Debian 12's own suite: what is linked with the host's compilers must come from it.
host_suite=bookworm

# The suite whose perf goes with a kernel series.
suite_of_series() {
  case $1 in
    6.1) echo bookworm ;;
    6.12) echo trixie ;;
    latest) echo "$newest_suite" ;;
  esac
}

# Both emulators with their own C library, and a script for each that starts it through that
# library's loader. Plugins can write registers only from QEMU 11.1 on.
make_qemu() {
  local packages version arch
  use_suite "$newest_suite" amd64
  mapfile -t packages < <(with_dependencies qemu-system-x86 qemu-system-ppc libstdc++6)
  unpack tree "${packages[@]}"
  version=$(awk '$1 == "qemu-system-x86" { print $2 }' versions)
  dpkg --compare-versions "$version" ge 1:11.1 ||
    die "the rigs need QEMU 11.1 or later, and $newest_suite has $version"

  mkdir bin libexec share
  mv tree/usr/lib/x86_64-linux-gnu lib
  mv tree/usr/share/{qemu,seabios} share
  for arch in x86_64 ppc64; do
    mv "tree/usr/bin/qemu-system-$arch" libexec
    cat >"bin/qemu-system-$arch" <<'TEXT'
#!/bin/sh
root=${0%/*}/..
export QEMU_MODULE_DIR="$root/lib/qemu"
exec "$root/lib/ld-linux-x86-64.so.2" --library-path "$root/lib" "$root/libexec/${0##*/}" \
  -L "$root/share/qemu" -L "$root/share/seabios" "$@"
TEXT
    chmod +x "bin/qemu-system-$arch"
  done
}

make_perf() {
  use_suite "$(suite_of_series "$1")" "$2"
  add_programs linux-perf usr/bin/perf
}

make_sshd() {
  use_suite "$host_suite" "$1"
  add_programs openssh-server usr/sbin/sshd usr/lib/openssh/sftp-server
}

# add_programs PACKAGE PATH...: root/ gets the programs and the shared libraries that they load, laid
# out as a guest needs them.
add_programs() {
  local package=$1 packages wanted library found
  shift
  mapfile -t packages < <(with_dependencies "$package" | grep -E "^(lib|zlib|${package%%-*}-)")
  unpack tree "${packages[@]}"
  mkdir -p root/bin root/lib root/lib64
  cp "${@/#/tree/}" root/bin
  mapfile -t wanted < <(needed_libraries root/bin/*)
  while ((${#wanted[@]})); do
    library=${wanted[0]} wanted=("${wanted[@]:1}")
    [[ ! -e root/lib/$library ]] || continue
    found=$(find tree -path "*-linux-gnu/$library" -print -quit)
    [[ -n $found ]] || die "$package needs $library, which none of its packages holds"
    cp --dereference "$found" root/lib
    mapfile -t -O "${#wanted[@]}" wanted < <(needed_libraries "$found")
  done
  cp root/lib/ld*.so.2 root/lib64
}

needed_libraries() { readelf --dynamic "$@" | sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p'; }

# root/ holds a shell with the usual tools built in, for looking around in a guest.
make_busybox() {
  use_suite "$host_suite" "$1"
  unpack tree busybox-static
  install -D -t root/bin tree/bin/busybox
  ln -s busybox root/bin/sh
}

# Puts the upstream source of one of Debian 13's packages in tree/source, and keeps its licence.
unpack_source() {
  use_suite trixie source
  mkdir -p tree/source
  (cd tree && suite_apt get -qq --tar-only --download-only source "$1")
  tar -xf tree/*.orig.tar.* -C tree/source --strip-components=1
  basename tree/*.orig.tar.* | sed 's/_/\t/; s/\.orig.*//' >versions
  cp tree/source/LICENSE .
}

make_benchmark_source() {
  unpack_source benchmark
  mv tree/source/{src,include} .
}

# Debian ships libipt only as a shared library. Debian 13's is the first to know Event Trace packets.
make_libipt() {
  unpack_source intel-processor-trace
  cmake -S tree/source -B tree/build -G Ninja -Wno-dev -Wno-deprecated --log-level=ERROR \
    -D BUILD_SHARED_LIBS=OFF -D CMAKE_C_FLAGS=-O2 -D CMAKE_POSITION_INDEPENDENT_CODE=ON >/dev/null
  cmake --build tree/build --target libipt >/dev/null
  install -D -m 644 -t lib tree/build/lib/libipt.a
  install -D -m 644 -t include tree/build/libipt/include/intel-pt.h
}

# The archives and headers that a cross build of pmuvet needs.
make_ppc64le_libraries() {
  use_suite "$host_suite" ppc64el
  unpack . libgtest-dev libgmock-dev libyaml-cpp-dev libpugixml-dev libcli11-dev libfmt-dev \
    nlohmann-json3-dev libutfcpp-dev
}

# Only the Python modules of LAVA's dispatcher: the package would bring 190 others, and a service.
make_lava() {
  use_suite bookworm amd64
  unpack tree lava-dispatcher lava-common
  mv tree/usr/lib/python3/dist-packages/lava_{common,dispatcher} .
}

# shellcheck shell=bash
# shellcheck disable=SC2154 # debian.sh and parts.sh set apt_state and newest_suite
# Which kernels Debian serves, and how one becomes a part.

kernel_suites=(trixie trixie-backports bookworm bookworm-backports bullseye)
# The status for a kernel that Debian no longer serves. A rig test takes it for a skip.
kernel_not_served=77

# Prints "VERSION RELEASE SUITE" for each kernel in a suite's index, as "6.1.170 6.1.0-47-amd64 bookworm".
# POWER distributions use 64 KiB pages, which is Debian's only flavour in 6.1 and one of its own later.
kernels_of_suite() {
  local suite=$1 arch=$2 flavour=amd64
  if [[ $arch == ppc64el ]]; then
    [[ $suite == bookworm || $suite == bullseye ]] && flavour=powerpc64le || flavour=powerpc64le-64k
  fi
  use_suite "$suite" "$arch"
  suite_apt cache pkgnames linux- >"$apt_state/names"
  # From 6.19 on the modules are a package of their own, which can be gone before the image is.
  { grep -E "^linux-image-[0-9.]+(-[0-9]+|\+deb[0-9.]+)-$flavour$" "$apt_state/names" || true; } |
    xargs -r apt-cache -c "$apt_state/apt.conf" show --no-all-versions |
    awk -v suite="$suite" 'NR == FNR { served[$1]; next }
      $1 == "Package:" { release = substr($2, length("linux-image-") + 1) }
      $1 == "Version:" { version = $2; sub(/[-~].*/, "", version) }
      $1 == "Depends:" && (!/linux-modules-/ || ("linux-modules-" release) in served) {
        print version, release, suite
      }' "$apt_state/names" -
}

# The same for all suites, newest first. Debian moves an old suite away whole, so only the newest
# must be there.
served_kernels() {
  local suite
  for suite in "${kernel_suites[@]}"; do
    (kernels_of_suite "$suite" "$1") || [[ $suite != "$newest_suite" ]] || return
  done | awk '!seen[$2]++' | sort --stable --key=1,1Vr
}

# Of the lines of served_kernels, keeps those that `latest`, a series, a version or a release names.
kernels_named() {
  awk -v name="$1" -v newest="$newest_suite" '(name == "latest" && $3 == newest) || $2 == name ||
    index($1 ".", name ".") == 1 || (name ~ /[-+]/ && index($2, name "-") == 1)'
}

list_kernels() {
  served_kernels "$1" | awk '{ printf "%-9s %-34s %s\n", $1, $2, $3 }'
}

# decompress FILE OFFSET LENGTH: prints the xz or zstd stream that lies there.
decompress() {
  dd if="$1" of=tree/packed iflag=skip_bytes,count_bytes skip="$2" count="$3" bs=1M status=none
  if [[ $(od -An -N1 -tx1 tree/packed) == ' fd' ]]; then xz -dc tree/packed; else zstd -dc tree/packed; fi
}

# Prints the ELF kernel inside a bzImage, as an emulated CPU takes seconds to unpack it.
# The offsets are those of the x86 boot protocol; the payload ends with four bytes of size.
elf_of_bzimage() {
  local sectors offset length
  sectors=$(od -An -j $((0x1f1)) -N1 -tu1 "$1")
  read -r offset length < <(od -An -j $((0x248)) -N8 -tu4 "$1")
  decompress "$1" $(((sectors + 1) * 512 + offset)) $((length - 4))
}

# add_modules FOLDER NAME...: copies modules to FOLDER, numbered so that each follows those that it
# needs. One that is built into the kernel has no file, and is passed over.
add_modules() {
  local folder=$1 name file needed
  mkdir -p "$folder"
  for name in "${@:2}"; do
    file=$(find tree -name "${name//[-_]/[-_]}.ko*" -print -quit)
    [[ -n $file && -z $(find "$folder" -name "??-$name.ko") ]] || continue
    xz --decompress --force --stdout "$file" >"tree/$name.module"
    IFS=, read -ra needed < <(readelf --string-dump=.modinfo "tree/$name.module" | sed -n 's/.* depends=//p')
    add_modules "$folder" "${needed[@]}"
    mv "tree/$name.module" "$folder/$(printf %02d "$(find "$folder" -type f | wc -l)")-$name.ko"
  done
}

# vmlinux, its config, and in drivers/ a folder of modules for each device that a guest may have.
make_kernel() {
  local name=$1 arch=$2 candidates release suite packages image
  need_packages xz-utils zstd
  candidates=$(served_kernels "$arch" | kernels_named "$name")
  # A release can be in the index and missing from the mirror. Any other trouble is not a skip.
  while read -r _ release suite && [[ -n $release ]]; do
    use_suite "$suite" "$arch"
    mapfile -t packages < <(suite_apt cache pkgnames linux- |
      grep -Fx "--regexp=linux-"{image,base,binary,modules}"-$release")
    unpack tree "${packages[@]}" 2>tree.log </dev/null && break
    grep -qE ' (404|410) ' tree.log || die "cannot download Linux $release: $(sed -n 1p tree.log)"
    say "Linux $release is in Debian's index, but not on the mirror"
  done <<<"$candidates"
  rm -f tree.log
  if [[ ! -f versions ]]; then
    say "Debian serves no kernel '$name' for $arch; ./dev rig --list-kernels prints its index"
    [[ $name == latest ]] && exit 2 || exit "$kernel_not_served"
  fi

  image=$(find tree -type f -name 'vmlinu[xz]*' -print -quit)
  cp "$(find tree -type f \( -name config -o -name 'config-*' \) -print -quit)" config
  if [[ $arch == amd64 ]]; then elf_of_bzimage "$image" >vmlinux; else cp "$image" vmlinux; fi
  add_modules drivers/cpu msr
  add_modules drivers/disk virtio_pci virtio_blk crc32c_generic ext4
  add_modules drivers/network virtio_pci virtio_net
}

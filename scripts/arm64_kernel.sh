# shellcheck shell=bash
# Runs aarch64 tests on a real kernel in an emulated machine. qemu-user is faster, but it
# has no process_vm_readv or seccomp, and builds signal frames in its own way. The
# sampler's tests stay out, since they need a processor of a real one's speed.

run_on_arm64_kernel() {
  need qemu-system-arm cpio
  build_variant aarch64
  local downloads=$PWD/build/arm64-kernel root=$PWD/build/arm64-kernel/root
  local log=$downloads/console.log tests=build/aarch64/tests
  if [[ ! -e $downloads/done ]]; then
    local kernel
    arm64_apt "$downloads" apt-get update >&2
    kernel=$(arm64_apt "$downloads" apt-cache show --no-all-versions linux-image-cloud-arm64 |
      awk '$1 == "Depends:" { print $2 }')
    unpack_arm64_packages "$downloads" "$kernel" busybox-static
    touch "$downloads/done"
  fi

  rm -rf "$root"
  mkdir -p "$root"/{bin,dev,proc,tests,tmp}
  cp "$(find "$downloads" -path '*bin/busybox' -print -quit)" "$root/bin"
  cp -a /usr/aarch64-linux-gnu/lib "$root"
  rm "$root"/lib/*.{a,o}
  cp "$tests"/{scenarios_static_tls,boost_static_tls,*.so,exact/exact,exact/*.so,crash/crash_scenarios} "$root/tests"
  cat >"$root/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
result=passed
for program in scenarios_static_tls boost_static_tls exact crash_scenarios; do
  /tests/$program || result=failed
done
dmesg | grep 'GUP no longer grows the stack' && result=failed
echo "on a real kernel: $result"
poweroff -f
END
  chmod +x "$root/init"
  (cd "$root" && find . | cpio --quiet -o -H newc) >"$downloads/initramfs"

  timeout 900 qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on -smp 2 -m 2048 -nic none \
    -nographic -no-reboot -kernel "$downloads"/boot/vmlinuz-* -initrd "$downloads/initramfs" \
    -append 'console=ttyAMA0 quiet panic=-1' </dev/null | tr -d '\r' | tee "$log"
  grep -qx 'on a real kernel: passed' "$log"
}

//! Linker options that make the release binary, and so what is resident of it, smaller.

use std::{env, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    let target = variable("TARGET");
    if variable("PROFILE") != "release"
        || target != variable("HOST")
        || !target.ends_with("linux-gnu")
    {
        return;
    }
    // Packed relocations save 3 MB, and need glibc 2.36 wherever the binary runs.
    let glibc = Command::new("getconf").arg("GNU_LIBC_VERSION").output().map(|done| done.stdout);
    let glibc = String::from_utf8(glibc.unwrap_or_default()).unwrap_or_default();
    if glibc.trim().strip_prefix("glibc 2.").and_then(|minor| minor.parse().ok()) >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

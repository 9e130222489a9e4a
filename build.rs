//! Linker options that make the release binary smaller, and less of it resident.

use std::{env, fs, io, path::Path, process::Command};

/// The functions that everyday use runs, in a paragraph for each kind of use, and without the hashes
/// that end their names. `.ci/record-order` writes it.
const ORDER: &str = "link-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={ORDER}");
    if variable("PROFILE") != "release" || !variable("TARGET").ends_with("linux-gnu") {
        return Ok(());
    }
    // Packed relocations save 3 MB, and need glibc 2.36 wherever the binary runs.
    if variable("TARGET") == variable("HOST") && glibc_minor() >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    let script = Path::new(&variable("OUT_DIR")).join("order.ld");
    fs::write(&script, ordering(&fs::read_to_string(ORDER)?))?;
    let option = format!("-T{}", script.display());
    if links_with(&option)? {
        println!("cargo::rustc-link-arg-bins={option}");
    } else {
        println!("cargo::warning=this linker takes no script, so Lapwing will use more memory");
    }
    Ok(())
}

/// The kernel maps a program in pieces of 64 KB or more. Scattered, the 4 MB of code that a
/// message runs through would make 16 MB resident.
fn ordering(names: &str) -> String {
    let pattern = |name: &str| format!(".text.{name}* .text.unlikely.{name}*\n");
    let group = |names: &str| format!("*({})\n", names.lines().map(pattern).collect::<String>());
    let sections: String = names.trim().split("\n\n").map(group).collect();
    format!("SECTIONS {{ .text.everyday : {{\n{sections}}} }} INSERT AFTER .text;\n")
}

fn glibc_minor() -> Option<u32> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    str::from_utf8(&said).ok()?.trim().strip_prefix("glibc 2.")?.parse().ok()
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Tries the option on an empty program. lld and GNU ld take a script, and mold and gold do not.
fn links_with(option: &str) -> io::Result<bool> {
    fs::write(Path::new(&variable("OUT_DIR")).join("empty.rs"), "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.current_dir(variable("OUT_DIR")).args(["empty.rs", "--target", &variable("TARGET")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.arg(format!("-Clink-arg={option}")).output()?.status.success())
}

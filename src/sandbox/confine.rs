//! Putting a command behind the kernel's walls. This runs in the supervisor, before the command.

use std::{
    collections::BTreeMap, ffi::OsString, io, os::unix::process::CommandExt, process::Command,
};

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::{
    process::{Resource, Rlimit, geteuid, getrlimit, setrlimit},
    thread::{self, CapabilitySet, CapabilitySets},
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Confinement, Jail, Tenant, processes};

/// For each process. A cap on address space would break runtimes that reserve far more than they use.
const MEMORY: u64 = 4 << 30;
const FILE_SIZE: u64 = 4 << 30;
const NEWEST: ABI = ABI::V9;
/// The versions of Landlock that added scopes, and Unix sockets by path.
const SCOPES: i64 = 6;
const SOCKET_PATHS: i64 = 9;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// The kernel's version of Landlock; not positive if it has none.
pub fn landlock_version() -> i64 {
    // SAFETY: with no attributes and the version flag, this only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }
}

pub fn describe_landlock() -> String {
    let version = landlock_version();
    let sockets =
        if version < SOCKET_PATHS { ", Unix sockets closed by seccomp" } else { ", Unix sockets" };
    let signals = if version < SCOPES { "; signals are not confined" } else { ", signals" };
    format!("Landlock {version} (file contents{sockets}{signals})")
}

pub fn command(confinement: Confinement, arguments: &[OsString]) -> Result<Command> {
    let mut command = match confinement.jail {
        Jail::Bubblewrap => bubblewrap(&confinement),
        _ => Command::new("/usr/bin/env"),
    };
    command.args(arguments);
    let most_tasks =
        processes::tasks_on_the_machine().unwrap_or(4096) + 4 * processes::MOST_PROCESSES;
    let confine = move || {
        for (resource, most) in [
            (Resource::Data, MEMORY),
            (Resource::Fsize, FILE_SIZE),
            (Resource::Nproc, most_tasks),
            (Resource::Core, 0),
        ] {
            let most = Some(getrlimit(resource).maximum.map_or(most, |already| already.min(most)));
            setrlimit(resource, Rlimit { current: most, maximum: most })?;
        }
        match confinement.jail {
            Jail::Bubblewrap => close_abstract_sockets(confinement.tenant),
            _ => landlock(&confinement),
        }
    };
    // SAFETY: the supervisor has one thread when it forks, so the child may allocate.
    unsafe { command.pre_exec(move || confine().map_err(io::Error::other)) };
    Ok(command)
}

fn bubblewrap(confinement: &Confinement) -> Command {
    let mut command = Command::new(&confinement.bubblewrap);
    command.args(["--unshare-all", "--share-net", "--cap-drop", "ALL", "--die-with-parent"]);
    command.args(["--new-session", "--proc", "/proc", "--dev", "/dev"]);
    command.arg("--bind").arg(&confinement.temporary).arg("/tmp");
    // Outer folders first, since a later mount hides an earlier one below it.
    let mut readable: Vec<_> = confinement.readable.iter().collect();
    readable.sort();
    readable.dedup_by(|inner, outer| inner.starts_with(outer));
    for path in readable {
        command.arg("--ro-bind-try").args([path, path]);
    }
    command.arg("--bind").arg(&confinement.workspace).arg("/workspace");
    command.arg("--bind").args([&confinement.workspace, &confinement.workspace]);
    command
        .args(["--remount-ro", "/", "--setenv", "TMPDIR", "/tmp", "--chdir"])
        .arg(&confinement.workspace);
    command.arg("--");
    command
}

/// They belong to the network, which bubblewrap shares, and some lead to a desktop session.
fn close_abstract_sockets(tenant: Tenant) -> Result<()> {
    if landlock_version() < SCOPES {
        return filter_calls(tenant, UnixSockets::Open);
    }
    Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self()?;
    filter_calls(tenant, UnixSockets::Confined)
}

fn landlock(confinement: &Confinement) -> Result<()> {
    let all = AccessFs::from_all(NEWEST);
    let read = AccessFs::from_read(NEWEST);
    let writable = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    // Chromium's sandbox writes its user map there. Root could write the kernel's settings too.
    let has_own_sandbox = confinement.tenant == Tenant::Browser && !geteuid().is_root();
    let in_proc =
        if has_own_sandbox { read | AccessFs::WriteFile | AccessFs::Truncate } else { read };
    let status = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(&confinement.readable, read))?
        .add_rules(path_beneath_rules(["/proc"], in_proc))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::ReadFile | AccessFs::WriteFile))?
        .add_rules(path_beneath_rules([&confinement.workspace, &confinement.temporary], writable))?
        .restrict_self()?;
    ensure!(status.ruleset != RulesetStatus::NotEnforced, "this kernel has no Landlock");
    // With its capabilities, root could read the gateway's environment through /proc. Landlock has
    // set "no new privileges", so running a program does not bring them back.
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?;
    let can_limit_sockets = landlock_version() >= SOCKET_PATHS;
    let unix_sockets = if can_limit_sockets { UnixSockets::Confined } else { UnixSockets::Open };
    filter_calls(confinement.tenant, unix_sockets)
}

/// Whether a Unix socket could reach another program, such as Docker or the session bus.
#[derive(PartialEq)]
enum UnixSockets {
    Confined,
    Open,
}

/// Refuses the kernel's keyrings, io_uring (which would get round this filter), a browser's UDP, and
/// a command's Unix sockets unless those are confined.
fn filter_calls(tenant: Tenant, unix_sockets: UnixSockets) -> Result<()> {
    let argument = |index, mask: u64, value: i32| {
        let equals = SeccompCmpOp::MaskedEq(mask);
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, equals, value.unsigned_abs().into())
    };
    let always =
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let mut rules = BTreeMap::from(always.map(|call| (call, Vec::new())));
    if tenant == Tenant::Browser {
        let udp = [libc::AF_INET, libc::AF_INET6].map(|family| {
            SeccompRule::new(vec![
                argument(0, 0xffff_ffff, family)?,
                argument(1, 0xf, libc::SOCK_DGRAM)?,
            ])
        });
        rules.insert(libc::SYS_socket, udp.into_iter().collect::<Result<_, _>>()?);
    } else if unix_sockets == UnixSockets::Open {
        let unix = argument(0, 0xffff_ffff, libc::AF_UNIX)?;
        rules.insert(libc::SYS_socket, vec![SeccompRule::new(vec![unix])?]);
        // Either end of a datagram pair can still send to any path.
        let pairs = [libc::SOCK_DGRAM, libc::SOCK_RAW]
            .map(|kind| SeccompRule::new(vec![argument(1, 0xf, kind)?]));
        rules.insert(libc::SYS_socketpair, pairs.into_iter().collect::<Result<_, _>>()?);
    }
    if cfg!(target_arch = "x86_64") {
        const X32: i64 = 0x4000_0000;
        rules.extend(rules.clone().into_iter().map(|(call, rule)| (call | X32, rule)));
    }
    let refuse = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

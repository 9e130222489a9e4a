//! The workspace, and everything that runs as another process.

#[cfg(target_os = "linux")]
mod confine;

mod isolate;
mod jail;
mod parser;
mod picture;
mod probe;
mod processes;
mod shell;
mod supervisor;
mod walk;
mod workspace;

use anyhow::Result;
pub use isolate::{Isolated, ParseError, isolated, serve};
pub use jail::{Confinement, Jail, Tenant};
pub use picture::Picture;
pub use probe::{Jails, working_jails};
pub use processes::memory_below;
pub use shell::{Exit, Ran, Shell};
pub use supervisor::supervise;
use tokio::process::Command;
pub use workspace::{MEMBERS_FILE, MEMORY_FILE, PROMPT_FILES, SKILL_FOLDERS, Workspace};

/// Where a program is installed, if it is.
pub fn program(name: &str) -> Option<std::path::PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_absolute() && path.is_file())
}

/// This program again, with an empty environment, to run one of its hidden verbs.
fn helper(verb: &str) -> Result<Command> {
    // The link stays valid after an upgrade has replaced the file.
    let program =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    // In a group of its own, Ctrl-C at the gateway's terminal does not reach it.
    command.arg0("lapwing").arg(verb).env_clear().process_group(0);
    Ok(command)
}

//! Sharing out the files and sockets that this process may have open. What is not shared out here
//! is left for turns, the platforms and the database.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// With more than this, no share grows any further.
const PLENTY: u64 = 4096;
/// macOS refuses a soft limit above this, whatever the hard one is.
const WANTED: u64 = 10_240;

/// Raises the soft limit, which is 1,024 on most systems, as far as is allowed and useful.
pub fn raise_limit() -> std::io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(WANTED, |maximum| maximum.min(WANTED));
    if current.is_some_and(|current| current < wanted) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })?;
    }
    Ok(())
}

fn sixteenths(count: u64) -> usize {
    let limit = getrlimit(Resource::Nofile).current.map_or(PLENTY, |limit| limit.min(PLENTY));
    (limit * count / 16).max(4) as usize
}

pub fn for_checks() -> usize {
    sixteenths(6)
}

pub fn for_slow_checks() -> usize {
    sixteenths(2)
}

pub fn for_the_server() -> usize {
    sixteenths(2)
}

pub fn for_idle_connections() -> usize {
    sixteenths(1)
}

//! Telling this machine's faults from a site's.

use std::{error::Error, io};

/// Running out of descriptors, buffers or memory.
const SHORTAGES: [i32; 4] = [libc::EMFILE, libc::ENFILE, libc::ENOBUFS, libc::ENOMEM];

/// The shortage that caused a failure to connect, if one did.
pub fn behind(error: &(dyn Error + 'static)) -> Option<String> {
    let is_a_shortage =
        |error: &&io::Error| error.raw_os_error().is_some_and(|it| SHORTAGES.contains(&it));
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    let named = causes.find_map(|cause| cause.downcast_ref::<io::Error>().filter(is_a_shortage));
    // The resolver reports any trouble of its own as an unknown name.
    let probe = || std::fs::File::open("/dev/null").err().filter(|error| is_a_shortage(&error));
    named.map(ToString::to_string).or_else(|| probe().map(|error| error.to_string()))
}

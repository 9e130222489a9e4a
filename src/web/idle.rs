//! A limit on idle connections in all. reqwest has one only for each host.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use url::{Origin, Url};

use crate::{capacity::descriptors, sync::lock};

pub const FOR_EACH_SITE: usize = 4;
pub const KEPT_FOR: Duration = Duration::from_secs(70);

/// The sites whose connections are kept, and when each was last asked.
#[derive(Default)]
pub struct KeptSites(Mutex<HashMap<Origin, Instant>>);

impl KeptSites {
    /// Whether a connection to `url` may stay open after its request.
    pub fn admits(&self, url: &Url) -> bool {
        let mut sites = lock(&self.0);
        let origin = url.origin();
        if !sites.contains_key(&origin) {
            // The pool looks for old connections only once in that time.
            sites.retain(|_, asked| asked.elapsed() < 2 * KEPT_FOR);
            if sites.len() >= descriptors::for_idle_connections() / FOR_EACH_SITE {
                return false;
            }
        }
        sites.insert(origin, Instant::now());
        true
    }
}

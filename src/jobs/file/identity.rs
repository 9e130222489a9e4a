//! What a file is known as from one time to the next.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use anyhow::Result;

use super::{JobFile, matching};
use crate::store::{Link, Tx};

const AT: &str = "the file at ";
const NAMED: &str = "the file named ";

/// `path` is canonical.
pub fn source(path: &Path, file: &JobFile) -> String {
    file.name.as_ref().map_or_else(|| at(path), |name| format!("{NAMED}{name}"))
}

fn at(path: &Path) -> String {
    format!("{AT}{}", path.display())
}

pub fn is_a_file(source: &str) -> bool {
    source.starts_with(AT) || source.starts_with(NAMED)
}

/// Gives a file that is new here the links of the one that it was: the same file before it had a
/// name, or one that is gone and most of whose entries it has. Returns what that was known as.
pub async fn follow(tx: &mut Tx, path: &Path, file: &JobFile) -> Result<Option<String>> {
    let source = source(path, file);
    let mut all: BTreeMap<String, Vec<Link>> = BTreeMap::new();
    for link in tx.links(None).await? {
        all.entry(link.source.clone()).or_default().push(link);
    }
    if all.contains_key(&source) {
        return Ok(None);
    }
    // An entry that cannot be read is refused later, with its line.
    let entries = file.entries.iter().filter_map(|it| it.define(|name| Ok(name.to_owned())).ok());
    let keys: HashSet<String> = entries.map(|(it, _)| matching::key_of(&it)).collect();
    let has_moved = |(old, links): &(String, Vec<Link>)| {
        let kept = links.iter().filter(|link| keys.contains(&link.key)).count();
        old.strip_prefix(AT).is_some_and(|old| !Path::new(old).exists()) && kept * 2 > links.len()
    };
    let former = all.remove_entry(&at(path)).or_else(|| all.into_iter().find(has_moved));
    let Some((former, links)) = former else { return Ok(None) };
    for link in links {
        tx.remove_link(&link).await?;
        tx.set_link(&Link { source: source.clone(), ..link }).await?;
    }
    Ok(Some(former))
}
